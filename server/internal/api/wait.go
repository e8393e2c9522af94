package api

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/runs"
	"github.com/gyregraph/gyre/server/internal/wire"
)

// acknowledgeAfter is how long the headers wait for a quick run's result. Once
// they are sent, clients that lose the connection no longer start the run again.
const acknowledgeAfter = 100 * time.Millisecond

func (c *call) waitRun(in *RunCreation) (out written[wire.Object], err error) {
	o, err := c.order(in)
	if err != nil {
		return out, err
	}
	watcher := c.Runs.Watch(o.Thread)
	defer watcher.Close()
	run, err := c.accept(o)
	if err != nil {
		return out, err
	}
	c.w.Header().Set("Location", "/threads/"+run.Thread+"/runs/"+run.ID+"/join")
	return out, c.result(watcher, &run, in.OnDisconnect == "cancel")
}

func (c *call) joinRun(*none) (out written[wire.Object], err error) {
	cancel, err := c.flag("cancel_on_disconnect")
	if err != nil {
		return out, err
	}
	watcher := c.Runs.Watch(c.threadID)
	defer watcher.Close()
	run, err := c.run()
	if err != nil {
		return out, err
	}
	return out, c.result(watcher, &run, cancel)
}

// result writes a run's result when it has ended. Until then it writes blank
// lines, which keep proxies from dropping the connection.
func (c *call) result(watcher *runs.Watcher, run *ledger.Run, cancel bool) error {
	err := c.await(watcher, run, func() error {
		c.start(http.StatusOK, "application/json")
		return errors.Join(c.write([]byte("\n")), c.flush())
	})
	var result any
	if err == nil {
		result, err = c.Runs.Result(c.ctx, run)
	}
	if c.hungUp(err) {
		return c.abandon(run, cancel)
	} else if err != nil {
		// A status of 500 would make clients start the run a second time.
		result = object{"__error__": wire.Failure{Error: "Disconnected", Message: c.explain(err).Message + "; join run " + run.ID + " for its result"}}
	}
	return c.reply(http.StatusOK, result)
}

// await refreshes run until it has ended, and calls idle now and then.
func (c *call) await(watcher *runs.Watcher, run *ledger.Run, idle func() error) (err error) {
	timer := time.NewTimer(acknowledgeAfter)
	defer timer.Stop()
	for changed := false; err == nil && run.Status.Active(); {
		if changed, err = watcher.Wait(c.ctx, timer.C); changed {
			err = c.Runs.Refresh(c.ctx, run)
		} else if err == nil {
			timer.Reset(heartbeat)
			err = idle()
		}
	}
	return err
}

func (c *call) hungUp(err error) bool {
	return err != nil && (c.ctx.Err() != nil || errors.Is(err, errGone))
}

// abandon cancels the run of a client that has hung up, if it asked for that.
func (c *call) abandon(run *ledger.Run, cancel bool) error {
	if !cancel {
		return nil
	}
	return c.Runs.Cancel(context.WithoutCancel(c.ctx), run, ledger.Interrupt, "the client disconnected")
}
