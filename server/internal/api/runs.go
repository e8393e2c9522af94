package api

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/uid"
	"github.com/gyregraph/gyre/server/internal/runs"
	"github.com/gyregraph/gyre/server/internal/wire"
)

func (a *API) runRoutes() []route {
	return []route{
		op("POST /threads/{thread_id}/runs", "Start a run", (*call).createRun),
		op("POST /runs", "Start a run without a thread", (*call).createRun),
		op("POST /runs/batch", "Start several runs without threads", (*call).createRuns),
		op("POST /threads/{thread_id}/runs/wait", "Start a run and wait for its result", (*call).waitRun),
		op("POST /runs/wait", "Start a run without a thread and wait for its result", (*call).waitRun),
		op("GET /threads/{thread_id}/runs", "List a thread's runs, newest first", (*call).listRuns, "limit", "offset", "status", "select"),
		op("GET /threads/{thread_id}/runs/{run_id}", "Get a run", (*call).getRun),
		op("DELETE /threads/{thread_id}/runs/{run_id}", "Delete a run that has ended", (*call).deleteRun),
		op("GET /threads/{thread_id}/runs/{run_id}/join", "Wait for a run's result", (*call).joinRun, "cancel_on_disconnect"),
		op("POST /threads/{thread_id}/runs/{run_id}/cancel", "Cancel a run", (*call).cancelRun, "wait", "action", "reason"),
		op("POST /runs/cancel", "Cancel several runs", (*call).cancelRuns, "action"),
	}
}

// RunCreation asks for a run.
type RunCreation struct {
	wire.RunOptions
	Target
	Command      *wire.Command `json:"command,omitzero"`
	AfterSeconds float64       `json:"after_seconds,omitzero"`
	IfNotExists  string        `json:"if_not_exists,omitzero"`
	OnCompletion string        `json:"on_completion,omitzero"`
	OnDisconnect string        `json:"on_disconnect,omitzero"`
	StrictResume bool          `json:"strict_resume,omitzero"` // every resume is
	RaiseError   bool          `json:"raise_error,omitzero"`   // Python sends it, and acts on it itself
}

// order checks a request for a run on the path's thread, or else on a new one.
func (c *call) order(in *RunCreation) (runs.Order, error) {
	if c.leaving.Load() {
		return runs.Order{}, runs.ErrStopped // clients try again, and reach the next server
	}
	at, atErr := in.id()
	delay, delayErr := duration("after_seconds", in.AfterSeconds, time.Second)
	o := runs.Order{
		Owner: c.owner, Thread: c.threadID, Delay: delay, Create: in.IfNotExists == "create",
		Request: runs.Request{RunOptions: in.RunOptions, Command: in.Command, Checkpoint: at},
	}
	err := cmp.Or(atErr, delayErr,
		wire.OneOf("if_not_exists", in.IfNotExists, "create", "reject"),
		wire.OneOf("on_completion", in.OnCompletion, "delete", "keep", "complete", "continue"),
		wire.OneOf("on_disconnect", in.OnDisconnect, "cancel", "continue"))
	if err == nil {
		o.Graph, err = c.Runs.Prepare(c.ctx, c.owner, &o.Request)
	}
	switch {
	case err != nil:
	case o.Thread == "" && (o.Request.Input == nil || o.Request.Checkpoint != ""):
		err = wire.Invalid("input", "a run without a thread needs one, and can have no command or checkpoint")
	case o.Thread == "":
		o.Thread, o.Create, o.Temporary = uid.Ordered(), true, in.OnCompletion != "keep"
	case o.Create:
		err = c.Runs.Vacant(c.ctx, c.owner, o.Thread)
	}
	return o, err
}

// accept stores a run, and tells the client where it is.
func (c *call) accept(o runs.Order) (ledger.Run, error) {
	run, _, err := c.Runs.Accept(c.ctx, o)
	if err == nil {
		c.w.Header().Set("Content-Location", c.runPath(&run))
	}
	return run, err
}

func (c *call) runPath(run *ledger.Run) string {
	if c.threadID == "" {
		return "/runs/" + run.ID
	}
	return "/threads/" + run.Thread + "/runs/" + run.ID
}

func (c *call) createRun(in *RunCreation) (runs.View, error) {
	o, err := c.order(in)
	if err != nil {
		return runs.View{}, err
	}
	o.Request.Live = in.StreamMode != nil
	run, err := c.accept(o)
	if err != nil {
		return runs.View{}, err
	}
	return runs.ViewOf(&run)
}

type batchItem struct{ RunCreation }

func (*batchItem) batched() {}

func (c *call) createRuns(in *[]batchItem) ([]runs.View, error) {
	orders, views := make([]runs.Order, len(*in)), make([]runs.View, len(*in))
	err := c.Runs.Room(len(orders))
	for i := 0; i < len(orders) && err == nil; i++ {
		if orders[i], err = c.order(&(*in)[i].RunCreation); wire.IsFault(err) {
			fault := c.explain(err)
			err = wire.Refuse(fault.Status, "run %d: %s", i, fault.Message)
		}
	}
	for i := 0; i < len(orders) && err == nil; i++ {
		var run ledger.Run
		if run, _, err = c.Runs.Accept(c.ctx, orders[i]); err == nil {
			views[i], err = runs.ViewOf(&run)
		}
	}
	return views, err
}

// run returns the run in the path. One that had no thread can be read for as
// long as it is stored, though its thread is gone when it ends.
func (c *call) run() (ledger.Run, error) { return c.Runs.Run(c.ctx, c.owner, c.threadID, c.runID) }

func (c *call) getRun(*none) (runs.View, error) {
	run, err := c.run()
	if err != nil {
		return runs.View{}, err
	}
	return runs.ViewOf(&run)
}

func (c *call) listRuns(*none) (out written[[]runs.View], err error) {
	_, threadErr := c.thread()
	limit, limitErr := c.number("limit")
	offset, offsetErr := c.number("offset")
	page, pageErr := c.page(Paging{limit, orZero(offset)})
	filter := ledger.RunFilter{Owner: c.owner, Thread: c.threadID, Status: ledger.RunStatus(c.query.Get("status"))}
	if err := cmp.Or(threadErr, limitErr, offsetErr, pageErr, checkSelect[runs.View](c.words("select")), wire.OneOf("status", filter.Status,
		ledger.RunPending, ledger.RunRunning, ledger.RunSuccess, ledger.RunError, ledger.RunInterrupted, "timeout")); err != nil {
		return out, err
	}
	found, err := c.Runs.Ledger.SearchRuns(c.ctx, filter, page)
	if err != nil {
		return out, err
	}
	return replyPage(c, found, c.words("select"), runs.ViewOf)
}

func (c *call) deleteRun(*none) (none, error) {
	run, err := c.run()
	if err != nil {
		return none{}, err
	}
	return none{}, c.Runs.DeleteRun(c.ctx, &run)
}

func (c *call) action() (ledger.Cancel, error) {
	how := cmp.Or(ledger.Cancel(c.query.Get("action")), ledger.Interrupt)
	return how, wire.OneOf("action", how, ledger.Interrupt, ledger.Rollback)
}

func (c *call) cancelRun(*none) (none, error) {
	run, runErr := c.run()
	how, actionErr := c.action()
	wait, waitErr := c.flag("wait")
	if err := cmp.Or(runErr, actionErr, waitErr); err != nil {
		return none{}, err
	}
	watcher := c.Runs.Watch(run.Thread)
	defer watcher.Close()
	if err := c.Runs.Cancel(c.ctx, &run, how, c.query.Get("reason")); err != nil {
		return none{}, err
	}
	if !wait {
		c.start(http.StatusAccepted, "")
		return none{}, nil
	}
	return none{}, c.await(watcher, &run, func() error { return nil })
}

type cancellation struct {
	Thread string   `json:"thread_id,omitzero"`
	Runs   []string `json:"run_ids,omitzero"`
	Status string   `json:"status,omitzero"`
}

func (c *call) cancelRuns(in *cancellation) (none, error) {
	how, err := c.action()
	if err != nil {
		return none{}, err
	}
	targets, err := c.targets(in)
	for i := 0; i < len(targets) && err == nil; i++ {
		if err = c.Runs.Cancel(c.ctx, &targets[i], how, ""); wire.IsFault(err) {
			err = nil // it has ended meanwhile
		}
	}
	return none{}, err
}

// targets finds all the runs to cancel before any is.
func (c *call) targets(in *cancellation) (targets []ledger.Run, err error) {
	if in.Thread != "" {
		if c.threadID, err = parseID("thread_id", in.Thread); err == nil {
			_, err = c.thread()
		}
	}
	if (len(in.Runs) > 0) == (in.Status != "") {
		err = cmp.Or(err, wire.Invalid("run_ids", "give either run_ids or a status"))
	}
	err = cmp.Or(err, c.parseIDs("run_ids", in.Runs), wire.OneOf("status", in.Status, "pending", "running", "all"))
	for i := 0; i < len(in.Runs) && err == nil; i++ {
		var run ledger.Run
		run, err = c.Runs.Run(c.ctx, c.owner, c.threadID, in.Runs[i])
		targets = append(targets, run)
	}
	for _, status := range []ledger.RunStatus{ledger.RunPending, ledger.RunRunning} {
		if err == nil && (in.Status == "all" || in.Status == string(status)) {
			var found []ledger.Run
			found, err = c.Runs.Ledger.SearchRuns(c.ctx, ledger.RunFilter{Owner: c.owner, Thread: c.threadID, Status: status}, ledger.Page{Limit: math.MaxInt32})
			targets = append(targets, found...)
		}
	}
	// Those that have not begun go first, or they would start in place of the others.
	slices.SortStableFunc(targets, func(a, b ledger.Run) int { return cmp.Compare(a.Attempt, b.Attempt) })
	return targets, err
}
