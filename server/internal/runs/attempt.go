package runs

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/threadlog"
	"github.com/gyregraph/gyre/server/internal/events"
	"github.com/gyregraph/gyre/server/internal/wire"
	"github.com/gyregraph/gyre/store"
)

// maxCrashes keeps a run that kills its process from doing so for ever.
const maxCrashes = 25

// How long an event waits for others to share its commit.
const (
	liveLinger       = time.Millisecond
	backgroundLinger = 40 * time.Millisecond
)

// An attempt is one process's go at a run, under its thread's claim.
type attempt struct {
	*Service
	loan  loan
	taken sync.RWMutex // locked until run is known

	thread  ledger.Thread
	run     ledger.Run
	request Request
	log     *events.Recorder
	earlier int64 // the bytes that other attempts logged

	// Where the root graph was last seen.
	checkpoint string
	state      json.RawMessage
}

// execute takes the run as far as it goes, and stores how it ended. After an
// error of its own, the run stays marked as running for the next attempt.
func (a *attempt) execute(ctx context.Context) error {
	err := codec.Unmarshal(a.run.Request, &a.request)
	linger := backgroundLinger
	if a.request.Live {
		linger = liveLinger
	}
	// Whatever stops the run, what it did must still be stored.
	steady := context.WithoutCancel(ctx)
	a.log = events.NewRecorder(a.run.Thread, a.run.ID, a.thread.Seq, linger, func(batch ledger.Batch) error {
		defer a.hub.Notify(a.run.Thread)
		return a.Ledger.Append(steady, batch, a.run.Attempt)
	})
	defer a.log.Close() // only an attempt that has failed gets here with it open

	if err := a.log.Record(a.beginning()); err != nil {
		return err
	}
	switch {
	case a.run.Cancel == ledger.Rollback:
		if err := threadlog.Rollback(a.loan.into(steady), a.Saver, a.run.Thread, a.run.ID); err != nil {
			return err
		}
		err = errCancelled
	case a.run.Cancel == ledger.Interrupt:
		err = errCancelled
	case a.run.Crashes >= maxCrashes:
		err = fmt.Errorf("gave up after the run lost its process or its database %d times", a.run.Crashes)
	case err == nil:
		err = a.stream(ctx)
	}

	switch broken := a.loan.broken.Load(); {
	case broken != nil:
		return *broken
	case errors.Is(err, checkpoint.ErrClaimLost):
		return err
	case errors.Is(err, gyre.ErrDrained):
		return a.commit(steady, nil)
	}
	end, err := a.conclude(steady, err)
	if err != nil {
		return err
	}
	return a.commit(steady, end)
}

func (a *attempt) beginning() events.Entry {
	r := &a.request
	return events.Entry{Kind: events.Begin, Begin: &events.Beginning{
		Attempt: a.run.Attempt, Graph: a.run.Graph, Assistant: r.AssistantID, Modes: r.StreamMode,
		Subgraphs: r.StreamSubgraphs, Tags: r.Config.Tags, Answered: slices.Sorted(maps.Keys(r.Answers)),
	}}
}

// stream runs the graph and records its events. A run that the executor cut off
// counts as drained.
func (a *attempt) stream(ctx context.Context) error {
	graph := a.Catalog.Graph(a.run.Graph)
	input, inputErr := write(graph, "input", a.request.Input)
	options, optionsErr := a.request.options(graph)
	settings, settingsErr := a.request.settings()
	if err := cmp.Or(inputErr, optionsErr, settingsErr); err != nil {
		return err // the graph has changed since the run was accepted
	}
	settings["thread_id"], settings["run_id"] = a.run.Thread, a.run.ID
	settings["graph_id"], settings["assistant_id"] = a.run.Graph, a.request.AssistantID
	thread := graph.Thread(a.run.Thread)
	if a.run.Attempt > 1 {
		if err := a.backfill(context.WithoutCancel(ctx), thread); err != nil {
			return err
		}
	}
	if a.request.Checkpoint != "" {
		thread = thread.At(a.request.Checkpoint)
	} else if input == nil && a.run.Attempt == 1 {
		// A run that continues shows its state before it has a checkpoint of its own.
		head, err := a.head(ctx)
		if err != nil {
			return err
		}
		a.checkpoint, a.state = head.ID, wire.Values(&head)
	}

	nodes := gyre.WithIdentity(gyre.WithSettings(a.loan.into(ctx), settings), a.run.Owner)
	nodes = store.NewContext(nodes, a.StoreOf(a.run.Owner))

	for event, err := range thread.Stream(nodes, input, append(options, gyre.RunID(a.run.ID), gyre.DrainOn(a.drain))...) {
		_, paused := errors.AsType[*gyre.Paused](err)
		switch {
		case err == nil:
			if err := a.record(event); err != nil {
				return err
			}
		case paused:
			return err
		case errors.Is(context.Cause(ctx), errCancelled):
			return errCancelled
		case ctx.Err() != nil:
			return gyre.ErrDrained
		default:
			return err
		}
	}
	return nil
}
