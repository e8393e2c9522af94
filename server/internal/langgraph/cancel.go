package langgraph

import (
	"cmp"
	"math"
	"net/http"

	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/runs"
)

// action reads how a run is to be stopped.
func (c *call) action() (runs.Strategy, error) {
	how := cmp.Or(runs.Strategy(c.query.Get("action")), runs.Interrupt)
	return how, fault.OneOf("action", how, runs.Interrupt, runs.Rollback)
}

func (c *call) cancelRun(*none) (none, error) {
	run, err := c.run()
	if err != nil {
		return none{}, err
	}
	how, err := c.action()
	if err != nil {
		return none{}, err
	}
	wait, err := c.flag("wait")
	if err != nil {
		return none{}, err
	}
	if err := c.client.Cancel(c.ctx, run, how, c.query.Get("reason")); err != nil {
		return none{}, err
	}
	if wait {
		return none{}, c.client.Wait(c.ctx, run, nil)
	}
	c.start(http.StatusAccepted, "")
	return none{}, nil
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
	if err := c.checkCancellation(in); err != nil {
		return none{}, err
	}
	targets, err := c.findTargets(in)
	if err != nil {
		return none{}, err
	}
	return none{}, c.client.CancelAll(c.ctx, targets, how)
}

func (c *call) checkCancellation(in *cancellation) error {
	if in.Thread != "" {
		id, err := parseID("thread_id", in.Thread)
		if err != nil {
			return err
		}
		if _, err := c.client.Thread(c.ctx, id); err != nil {
			return err
		}
		in.Thread = id
	}
	if (len(in.Runs) > 0) == (in.Status != "") {
		return fault.Invalid("run_ids", "give either run_ids or a status")
	}
	if err := c.parseIDs("run_ids", in.Runs); err != nil {
		return err
	}
	return fault.OneOf("status", in.Status, "pending", "running", "all")
}

// findTargets finds all the runs to cancel before any is.
func (c *call) findTargets(in *cancellation) ([]*runs.Run, error) {
	var targets []*runs.Run
	for _, id := range in.Runs {
		run, err := c.client.Run(c.ctx, in.Thread, id)
		if err != nil {
			return nil, err
		}
		targets = append(targets, run)
	}
	for _, status := range []ledger.RunStatus{ledger.RunPending, ledger.RunRunning} {
		if in.Status != "all" && in.Status != string(status) {
			continue
		}
		found, err := c.client.Runs(c.ctx, runs.RunQuery{Thread: in.Thread, Status: status, Page: ledger.Page{Limit: math.MaxInt32}})
		if err != nil {
			return nil, err
		}
		targets = append(targets, found...)
	}
	return targets, nil
}
