package langgraph

import (
	"cmp"
	"time"

	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/langgraph/wire"
	"github.com/gyregraph/gyre/server/internal/runs"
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

// order translates a request for a run on a thread, or with none on a new one.
func (in *RunCreation) order(thread string) (runs.Order, error) {
	err := cmp.Or(
		fault.OneOf("if_not_exists", in.IfNotExists, "create", "reject"),
		fault.OneOf("on_completion", in.OnCompletion, "delete", "keep", "complete", "continue"),
		fault.OneOf("on_disconnect", in.OnDisconnect, "cancel", "continue"),
	)
	if err != nil {
		return runs.Order{}, err
	}
	at, err := in.id()
	if err != nil {
		return runs.Order{}, err
	}
	delay, err := duration("after_seconds", in.AfterSeconds, time.Second)
	if err != nil {
		return runs.Order{}, err
	}
	request, err := in.Request()
	if err != nil {
		return runs.Order{}, err
	}
	request.Checkpoint = cmp.Or(at, request.Checkpoint)
	if in.Command != nil {
		if err := in.Command.AddTo(&request); err != nil {
			return runs.Order{}, err
		}
	}
	return runs.Order{
		Thread:    thread,
		Create:    in.IfNotExists == "create",
		Temporary: thread == "" && in.OnCompletion != "keep",
		Delay:     delay,
		Request:   request,
	}, nil
}

// startOne starts a run, and tells the client where it is. A live one has a reader waiting for each event.
func (c *call) startOne(in *RunCreation, live bool) (*runs.Run, error) {
	order, err := in.order(c.threadID)
	if err != nil {
		return nil, err
	}
	if in.AssistantID == "" && in.Command == nil && order.Request.Checkpoint == "" {
		return nil, fault.Invalid("assistant_id", "is required") // or an empty body would continue a thread
	}
	order.Request.Live = live
	if err := c.adapt(c.threadID, &order.Request); err != nil {
		return nil, err
	}
	run, err := c.client.Start(c.ctx, order)
	if err != nil {
		return nil, err
	}
	c.w.Header().Set("Content-Location", c.runPath(run))
	return run, nil
}

func (c *call) runPath(run *runs.Run) string {
	if c.threadID == "" {
		return "/runs/" + run.ID
	}
	return "/threads/" + run.Thread + "/runs/" + run.ID
}

func (c *call) createRun(in *RunCreation) (runView, error) {
	run, err := c.startOne(in, in.StreamMode != nil)
	if err != nil {
		return runView{}, err
	}
	return viewRun(run)
}

type batchItem struct{ RunCreation }

func (*batchItem) batched() {}

func (c *call) createRuns(in *[]batchItem) (out written[[]runView], err error) {
	var orders []runs.Order
	for i, item := range *in {
		order, err := item.order("")
		if err == nil {
			err = c.adapt("", &order.Request)
		}
		if err != nil {
			return out, &runs.BatchError{Index: i, Err: err}
		}
		orders = append(orders, order)
	}
	started, err := c.client.StartAll(c.ctx, orders)
	if err != nil {
		return out, err
	}
	return replyPage(c, started, nil, viewRun)
}

// run reads the run in the path.
func (c *call) run() (*runs.Run, error) { return c.client.Run(c.ctx, c.threadID, c.runID) }

func (c *call) getRun(*none) (runView, error) {
	run, err := c.run()
	if err != nil {
		return runView{}, err
	}
	return viewRun(run)
}

var runStatuses = []ledger.RunStatus{
	ledger.RunPending, ledger.RunRunning, ledger.RunSuccess, ledger.RunError, ledger.RunInterrupted, "timeout",
}

func (c *call) listRuns(*none) (out written[[]runView], err error) {
	limit, err := c.number("limit")
	if err != nil {
		return out, err
	}
	offset, err := c.number("offset")
	if err != nil {
		return out, err
	}
	page, err := c.page(Paging{Limit: limit, Offset: orZero(offset)})
	if err != nil {
		return out, err
	}
	fields := c.words("select")
	status := ledger.RunStatus(c.query.Get("status"))
	if err := cmp.Or(checkSelect[runView](fields), fault.OneOf("status", status, runStatuses...)); err != nil {
		return out, err
	}
	found, err := c.client.Runs(c.ctx, runs.RunQuery{Thread: c.threadID, Status: status, Page: page})
	if err != nil {
		return out, err
	}
	return replyPage(c, found, fields, viewRun)
}

func (c *call) deleteRun(*none) (none, error) {
	return none{}, c.client.DeleteRun(c.ctx, c.threadID, c.runID)
}
