package langgraph

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/server/internal/events"
	"github.com/gyregraph/gyre/server/internal/gate"
	"github.com/gyregraph/gyre/server/internal/langgraph/wire"
	"github.com/gyregraph/gyre/server/internal/rawjson"
	"github.com/gyregraph/gyre/server/internal/runs"
)

// acknowledgeAfter is how long the headers wait for a quick run's result. Once
// they are sent, clients that lose the connection no longer start the run again.
const acknowledgeAfter = 100 * time.Millisecond

func (c *call) waitRun(in *RunCreation) (out written[rawjson.Object], err error) {
	run, err := c.startOne(in, false)
	if err != nil {
		return out, err
	}
	c.w.Header().Set("Location", "/threads/"+run.Thread+"/runs/"+run.ID+"/join")
	return out, c.sendResult(run, in.OnDisconnect == "cancel")
}

func (c *call) joinRun(*none) (out written[rawjson.Object], err error) {
	cancel, err := c.flag("cancel_on_disconnect")
	if err != nil {
		return out, err
	}
	run, err := c.run()
	if err != nil {
		return out, err
	}
	return out, c.sendResult(run, cancel)
}

// sendResult writes a run's result when it has ended. With cancel, a client that hangs up stops it.
func (c *call) sendResult(run *runs.Run, cancel bool) error {
	var result any
	err := c.await(run)
	if err == nil {
		result, err = c.result(run)
	}
	if c.hungUp(err) {
		return c.abandon(run, cancel)
	}
	if err != nil {
		// A status of 500 would make clients start the run a second time.
		_, message := c.explain(err)
		failure := wire.Failure{Error: "Disconnected", Message: message + "; join run " + run.ID + " for its result"}
		if errors.Is(err, gyre.ErrIncompatible) {
			failure.Error = wire.FailureOf(events.FailureOf(err)).Error
		}
		result = object{"__error__": failure}
	}
	return c.reply(http.StatusOK, result)
}

// await waits for a run to end. Meanwhile it writes blank lines, which keep
// proxies from dropping the connection.
func (c *call) await(run *runs.Run) error {
	timer := time.NewTimer(acknowledgeAfter)
	defer timer.Stop()
	for {
		if err := c.client.Wait(c.ctx, run, timer.C); err != nil || !run.Status.Active() {
			return err
		}
		timer.Reset(heartbeat)
		c.start(http.StatusOK, "application/json")
		if err := c.write([]byte("\n")); err != nil {
			return err
		}
		if err := c.flush(); err != nil {
			return err
		}
	}
}

// result returns the state as a run left it, with any questions, or else the run's error.
func (c *call) result(run *runs.Run) (any, error) {
	if run.Outcome.Failure != nil {
		return object{"__error__": wire.FailureOf(run.Outcome.Failure)}, nil
	}
	state, err := c.client.Result(c.ctx, run)
	if err != nil {
		return nil, err
	}
	values, err := state.Parts()
	if err != nil || len(run.Outcome.Questions) == 0 {
		return rawjson.Pieces(values), err
	}
	interrupts, err := codec.Marshal(wire.Interrupts(run.Outcome.Questions))
	return rawjson.Pieces(values).With("__interrupt__", interrupts), err
}

func (c *call) hungUp(err error) bool {
	return err != nil && (c.ctx.Err() != nil || errors.Is(err, gate.ErrGone))
}

// abandon cancels the run of a client that has hung up, if it asked for that.
func (c *call) abandon(run *runs.Run, cancel bool) error {
	if !cancel {
		return nil
	}
	return c.client.Cancel(context.WithoutCancel(c.ctx), run, runs.Interrupt, "the client disconnected")
}
