package gyre

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gyregraph/gyre/internal/plan"
	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// A run is one call of one graph. A subgraph has its own.
type run struct {
	ctx  context.Context
	prog *program
	heritage
	// parent is the task that hosts the graph, and link is set if that is a
	// node added with AddSubgraph.
	parent *task
	link   *subgraph

	limit         int
	before, after []string
	only          Route
	// drain reaches no graph that a node calls, as the node could take the error for a failure.
	drain <-chan struct{}

	values *values
	// step is the number of the current checkpoint, and origin its id.
	step   int
	origin *threadlog.ID
	// log is set on a thread.
	log *stepLog

	// The rest is for the current step.
	*scratch
	input   []state.Write
	resumed bool // the journal may know of its tasks
	exited  bool

	// These spare a step its allocations.
	views state.Views
	tasks []task
	used  int
	id    threadlog.ID // the origin without a thread
	own   values
}

// heritage is what a run passes on to its subgraphs.
type heritage struct {
	session   *session
	listeners []listener
	modes     Mode // of all the listeners
	observer  Observer
	pools     []chan struct{} // of slots for goroutines, innermost first
	runLimit  int
}

// A delivery is what a scheduled task gets beside the state.
type delivery struct {
	input state.Ptr       // of a send
	saved *threadlog.Task // on a thread, for a sent or carried task
}

// newRun prepares a run. The graph's state is yet to be set.
func (p *program) newRun(ctx context.Context, parent *task, config *runConfig) *run {
	r := &run{ctx: ctx, prog: p, scratch: p.newScratch(), parent: parent, step: -1, before: p.before, after: p.after, only: config.only, drain: config.drain}
	r.id = randomID()
	r.origin = &r.id
	if parent != nil {
		r.inherit(parent.run)
	}
	if config.before != nil {
		r.before = config.before
	}
	if config.after != nil {
		r.after = config.after
	}
	if config.observer != nil {
		r.observer = config.observer
	} else if r.observer == nil {
		r.observer = p.observer
	}
	r.runLimit = cmp.Or(config.stepLimit, r.runLimit)
	if r.limit = cmp.Or(r.runLimit, p.stepLimit); r.limit == 0 {
		r.limit = DefaultStepLimit
	}
	if n := cmp.Or(config.concurrency, p.concurrency); n > 0 {
		r.pools = append([]chan struct{}{make(chan struct{}, n-1)}, r.pools...) // the calling goroutine works too
	}
	return r
}

func (r *run) inherit(parent *run) {
	r.heritage = parent.heritage
	r.listeners, r.modes = nil, 0
	for _, l := range parent.listeners {
		r.listen(l.below())
	}
}

// fresh gives the run a state with the defaults.
func (r *run) fresh() (err error) {
	defer catch(&err)
	if r.values = &r.own; r.session != nil {
		r.values = new(values) // it outlasts the run
	}
	r.values.Init(r.prog.state)
	return nil
}

// loop takes steps until none is left. A run that is continued passes a
// breakpoint before its first step.
func (r *run) loop(continued bool) error {
	for steps := 0; ; continued = false {
		tasks := r.planner.Tasks
		starting := len(tasks) == 1 && tasks[0].Node == r.prog.start.index
		switch {
		case steps >= r.limit:
			return r.stepLimitError()
		case len(tasks) == 0:
			r.emitUnjoined()
			return nil
		case r.before != nil && !continued && r.scheduled(r.before):
			return r.breakpoint()
		case r.ctx.Err() != nil:
			return r.cancelled(nil)
		case r.drain != nil && !starting && r.drained():
			return ErrDrained
		}
		breaks := r.after != nil && r.scheduled(r.after)
		if err := r.takeStep(); err != nil {
			return err
		}
		if !starting {
			steps++
		}
		switch {
		case r.exited, r.only != nil && !starting:
			return nil
		case breaks && r.parent == nil && len(r.planner.Tasks) == 0: // there is nothing to hold back
			r.emitUnjoined()
			return nil
		case breaks:
			return r.breakpoint()
		}
	}
}

func (r *run) stepLimitError() error {
	return fmt.Errorf("%w after %d steps of %q: end the loop, or raise gyre.StepLimit", ErrStepLimit, r.limit, r.prog.name)
}

func (r *run) scheduled(names []string) bool {
	return slices.ContainsFunc(r.planner.Tasks, func(t plan.Task[delivery]) bool {
		return slices.Contains(names, r.prog.nodes[t.Node].name)
	})
}

func (r *run) breakpoint() error {
	if r.session == nil {
		return mistakef("a breakpoint: %w", ErrNoThread)
	}
	return errPause
}

func (r *run) drained() bool {
	select {
	case <-r.drain:
		return true
	default:
		return false
	}
}

// cancelled returns the error of a run whose context has ended, which
// includes what its tasks reported.
func (r *run) cancelled(reported error) error {
	err := r.ctx.Err()
	if cause := context.Cause(r.ctx); !errors.Is(cause, err) {
		err = fmt.Errorf("%w: %w", err, cause)
	} else if errors.Is(reported, err) {
		return reported
	}
	if reported == nil || !recoverable(reported) {
		return err
	}
	return fmt.Errorf("%w: %w", err, reported)
}
