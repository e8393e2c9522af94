package runs

import (
	"context"
	"errors"
	"fmt"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/engine"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/threadlog"
	"github.com/gyregraph/gyre/internal/traceparent"
	"github.com/gyregraph/gyre/store"
)

// maxCrashes keeps a run that kills its process from doing so for ever.
const maxCrashes = 25

// An attempt is one process's go at a run, under its thread's claim.
type attempt struct {
	service *Service
	loan    *loan

	thread    ledger.Thread // as of the attempt's last change to it
	run       ledger.Run    // as it was taken
	request   Request
	damage    error  // why the request can't be read
	previous  []byte // the thread's sequel before the run's own
	recording *recording
	tallies   *engine.Tallies // nil unless the thread is a user's, who could take its state back

	// incompatible says why the thread is left to a process with another release.
	incompatible error
}

// execute takes the run as far as it goes, and stores how it ended. After an
// error of its own, the run stays marked as running for the next attempt.
func (a *attempt) execute(ctx context.Context) error {
	// Whatever stops the run, what it did must still be stored.
	steady := context.WithoutCancel(ctx)
	a.recording = a.newRecording()
	defer a.recording.log.Release(false) // unless commit has
	if err := a.recording.log.Add(newBeginning(a.run.Attempt, a.run.Graph, &a.request)); err != nil {
		return err
	}

	var ending error // what ended the run, or nil if it finished
	switch {
	case a.run.Cancel == ledger.Rollback:
		if err := threadlog.Rollback(a.loan.into(steady), a.service.saver, a.run.Thread, a.run.ID); err != nil {
			return err
		}
		ending = errCancelled
	case a.run.Cancel == ledger.Interrupt:
		ending = errCancelled
	case a.run.Crashes >= maxCrashes:
		ending = fmt.Errorf("gave up after the run lost its process or its database %d times", a.run.Crashes)
	case a.damage != nil:
		ending = a.damage
	default:
		ending = a.runGraph(ctx)
	}

	if err := a.loan.storageError(); err != nil {
		return err
	}
	if errors.Is(ending, checkpoint.ErrClaimLost) {
		return ending
	}
	end, err := a.conclude(steady, ending)
	if err != nil {
		return err
	}
	return a.commit(steady, end)
}

// runGraph runs the graph and records its events. A run that the executor cut
// off counts as drained. A request fails here only if the graph has changed
// since it was accepted.
func (a *attempt) runGraph(ctx context.Context) error {
	graph := a.service.catalog.Graph(a.run.Graph)
	input, err := updateOf(graph, "input", a.request.Input)
	if err != nil {
		return err
	}
	options, err := a.request.options(graph)
	if err != nil {
		return err
	}
	bounds, err := a.rescreen(ctx)
	if err != nil {
		return err
	}
	a.withholdPosts()
	options = append(options, bounds...)
	options = append(options, gyre.RunID(a.run.ID), gyre.DrainOn(a.service.drain))
	nodeCtx, err := a.nodeContext(ctx)
	if err != nil {
		return err
	}

	if a.request.Withdraw != "" {
		if err := withdraw(nodeCtx, graph.Thread(a.run.Thread), a.request.Withdraw); err != nil {
			return err
		}
	}
	err = a.recording.stream(nodeCtx, frozen(graph.Thread(a.run.Thread)), &a.request, input, options)
	_, paused := errors.AsType[*gyre.Paused](err)
	switch {
	case err == nil || paused:
		return err
	case errors.Is(context.Cause(ctx), errCancelled):
		return errCancelled
	case ctx.Err() != nil:
		return gyre.ErrDrained
	}
	return err
}

// nodeContext adds all that the run's nodes can read from their context.
func (a *attempt) nodeContext(ctx context.Context) (context.Context, error) {
	settings, err := a.request.settings()
	if err != nil {
		return nil, err
	}
	settings["thread_id"] = a.run.Thread
	settings["run_id"] = a.run.ID
	settings["graph_id"] = a.run.Graph
	settings["assistant_id"] = a.request.Assistant

	if a.run.Owner != "" {
		a.tallies, err = engine.LoadTallies(a.thread.Spent)
		if err != nil {
			return nil, err
		}
	}

	ctx = a.loan.into(ctx)
	ctx = gyre.WithSettings(ctx, settings)
	ctx = gyre.WithIdentity(ctx, a.run.Owner)
	ctx = gyre.WithCallerRole(ctx, a.request.By.Role.Name)
	ctx = engine.WithRelayed(ctx, engine.Relayed{
		RunID:            a.run.ID,
		By:               a.request.By.Identity,
		Accepted:         a.run.Created,
		KeepsBreakpoints: !a.request.By.MayEdit() || a.request.Timer,
		Tallies:          a.tallies,
	})
	ctx = traceparent.NewContext(ctx, a.request.Trace)
	return store.NewContext(ctx, a.service.storeOf(a.run.Owner)), nil
}
