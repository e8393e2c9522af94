package remote

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
)

// A run is one of the remote thread's.
type run struct {
	ID       string         `json:"run_id"`
	Status   string         `json:"status"`
	Metadata map[string]any `json:"metadata"`
}

func (r *run) isActive() bool { return r.Status == "pending" || r.Status == "running" }

// numberKey is where a run's metadata has its number.
const numberKey = "gyre_remote_run"

// A creation asks for a run.
type creation struct {
	order
	Assistant string         `json:"assistant_id"`
	Settings  map[string]any `json:"context,omitzero"`
	Metadata  map[string]int `json:"metadata"`
	Modes     []string       `json:"stream_mode"`
	Subgraphs bool           `json:"stream_subgraphs"`
	Resumable bool           `json:"stream_resumable"`
	Strategy  string         `json:"multitask_strategy"`
}

// start returns the id of the run with a number. It starts one unless there is one that was not cancelled.
func (c *call) start(ctx context.Context, number int, o order) (id string, err error) {
	// Each try looks first, since the reply to the last may have been lost.
	err = retry(ctx, func() error {
		runs, err := c.runs(ctx)
		if err != nil {
			return err
		}
		for _, r := range runs {
			if r.Metadata[numberKey] != float64(number) {
				continue
			}
			if r.Status != "interrupted" || c.asks(ctx) {
				id = r.ID
				return nil
			}
			o = order{}
		}
		id, err = c.create(ctx, number, o)
		return err
	})
	return id, err
}

func (c *call) runs(ctx context.Context) (runs []run, err error) {
	err = c.once(ctx, http.MethodGet, c.thread+"/runs?limit=1000", nil, &runs)
	return runs, err
}

func (c *call) create(ctx context.Context, number int, o order) (id string, err error) {
	if o.Input == nil && o.Command == nil {
		state, err := c.state(ctx)
		if err != nil {
			return "", err
		}
		if state.Checkpoint.ID == "" { // the first run was stopped before it took the input
			o.Input = c.input
		}
	}
	body := creation{
		order:     o,
		Assistant: c.config.Graph,
		Settings:  c.config.Settings,
		Metadata:  map[string]int{numberKey: number},
		Modes:     []string{"messages-tuple", "custom"},
		Subgraphs: true,
		Resumable: true,
		Strategy:  "reject",
	}
	// A request that was broken off could still make a run, after the search for those to cancel.
	lasting, stop := outlast(ctx)
	defer stop()
	var created run
	err = c.once(lasting, http.MethodPost, c.thread+"/runs", body, &created)
	return created.ID, err
}

// stopIfCancelled cancels the remote run of a caller that was cancelled, unless
// another process is to go on with the caller. It tries once, as nobody waits for its error.
func (c *call) stopIfCancelled(ctx context.Context) {
	cause := context.Cause(ctx)
	if cause == nil || errors.Is(cause, gyre.ErrDrained) || errors.Is(cause, checkpoint.ErrClaimLost) {
		return
	}
	lasting, stop := outlast(ctx)
	defer stop()
	runs, _ := c.runs(lasting)
	for _, r := range runs {
		if r.isActive() {
			_ = c.once(lasting, http.MethodPost, c.thread+"/runs/"+r.ID+"/cancel?wait=1", nil, nil)
		}
	}
}

// grace is how long a request may outlast its caller.
const grace = 5 * time.Second

// outlast returns a context that ends a moment after ctx does.
func outlast(ctx context.Context) (lasting context.Context, stop func()) {
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	detach := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return lasting, func() {
		detach()
		cancel()
	}
}
