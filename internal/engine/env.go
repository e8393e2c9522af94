package engine

import (
	"cmp"
	"time"

	"github.com/gyregraph/gyre/internal/journal"
)

// A RunConfig holds the options of one call.
type RunConfig struct {
	Controls
	// Listener is set if the call is streamed.
	Listener *Listener
	// Updates go with the input, or are applied before a thread continues.
	Updates []Body
	Answers []Answer
	AlsoRun []string
	// Only, if not nil, replaces the graph's entries, and ends the run after one step.
	Only  []Destination
	RunID string
	// By is the identity of whoever gives the answers and the updates.
	By string
	// Wake continues only the tasks for which something has come.
	Wake bool
	// Wait makes the call wait for a busy thread.
	Wait bool
	// Drain stops the run between two steps once it is closed.
	Drain <-chan struct{}
}

// noOptions is the configuration of a subgraph's run. Nothing changes it.
var noOptions = new(RunConfig)

// An env is what the tasks of one run share. It does not change once the run's
// first step has begun, so tasks read it without a lock.
type env struct {
	prog *Program
	// host is the task that the graph runs in, or nil for the outermost graph.
	// link is set if that task is a node added with AddSubgraph.
	host *Task
	link *subgraph
	// sent is set if that node was sent its state, and did not take it from its parent.
	sent bool
	// values holds the state, which changes only between steps.
	values *values
	only   []Destination
	// drain reaches subgraphs, but no graph that a node calls, since the node
	// could take the error for a failure.
	drain <-chan struct{}

	events emitter
	inherited
}

// inherited is the part of an env that graphs within the run start with.
type inherited struct {
	session *journal.Session // nil without a thread
	// rejoins is set if the call repeats one that calls without an id have since gone on with.
	rejoins  bool
	observer Observer
	// recording is set if the run is on a thread, and keeps its calls there.
	recording *Recording
	// pools hold the slots for goroutines, one pool for each limit on
	// concurrency, innermost first.
	pools []chan struct{}
	// stepLimit is the one that a caller gave, which outranks a graph's own.
	stepLimit int
	// stepBound is the one that a bounded caller gave, which holds only where it is lower.
	stepBound int
}

// configure sets up the env of a run in host, which may be nil.
func (e *env) configure(p *Program, host *Task, config *RunConfig) {
	e.prog = p
	e.host = host
	e.only = config.Only
	e.drain = config.Drain
	if host != nil {
		e.inherited = host.env.inherited
		e.events.inherit(&host.env.events)
	}
	if config.Listener != nil {
		e.events.add(*config.Listener)
	}

	switch {
	case config.Observer != nil:
		e.observer = config.Observer
	case e.observer == nil:
		e.observer = p.config.Observer
	}
	e.startRecording(config)
	if config.Bounded {
		e.stepBound = config.StepLimit
	} else {
		e.stepLimit = cmp.Or(config.StepLimit, e.stepLimit)
	}
	if n := config.concurrency(p.config.Concurrency); n > 0 {
		pool := make(chan struct{}, n-1) // the calling goroutine works too
		e.pools = append([]chan struct{}{pool}, e.pools...)
	}
}

// startRecording is called when the env has inherited its session, and when it gets one of its own.
func (e *env) startRecording(config *RunConfig) {
	if e.recording == nil && e.onThread() && (config.Record || e.prog.config.Record) {
		e.recording = &Recording{Start: time.Now()}
	}
}

func (e *env) onThread() bool { return e.session != nil }

// outermost returns the env of the graph that a caller invoked.
func (e *env) outermost() *env {
	for e.host != nil {
		e = e.host.env
	}
	return e
}

// mark returns the present moment in the deliveries of the run's thread.
func (e *env) mark() journal.Mark {
	if !e.onThread() {
		return 0
	}
	return e.session.Mark()
}

// drained reports whether the run has been asked to stop between steps.
func (e *env) drained() bool {
	if e.drain == nil {
		return false
	}
	select {
	case <-e.drain:
		return true
	default:
		return false
	}
}
