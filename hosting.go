package gyre

import (
	"encoding/json"

	"github.com/gyregraph/gyre/internal/engine"
	"github.com/gyregraph/gyre/internal/hosting"
)

func init() {
	hosting.Program = func(graph any) any { return graph.(*Graph[json.RawMessage]).compiled.program }
	hosting.Frozen = func(thread any) any {
		t := thread.(*Thread[json.RawMessage])
		return &Thread[*engine.Frozen]{thread: t.thread, compiled: t.compiled, presenter: t.compiled.presenters.frozen()}
	}
	hosting.Bounded = controlOption(func(c *engine.Controls) { c.Bounded = true })
	hosting.Listen = func(deliver any) any {
		listen := deliver.(func(Event))
		sink := &sink{deliver: func(e envelope) { listen(e.open()) }, form: asFrozen}
		return runOption(func(c *runConfig) {
			c.Listener = &engine.Listener{Sink: sink, Modes: engine.Mode(c.modes)}
		})
	}
	hosting.Body = func(update any) any { return engine.Body(update.(Update).addTo) }
	hosting.Update = func(body any) any { return bodyUpdate(body.(engine.Body)) }
}

// A bodyUpdate is the update that an engine's body enters.
type bodyUpdate engine.Body

func (u bodyUpdate) addTo(s engine.Scope) error { return u(s) }

// frozen returns a presenter that shows what the one for JSON does, but leaves the encoding for later.
func (p *presenters) frozen() *presenter[*engine.Frozen] {
	return &presenter[*engine.Frozen]{
		form:      asFrozen,
		show:      func(s engine.StateRef, _ copyMode) (*engine.Frozen, error) { return s.Freeze(), nil },
		showInput: p.json.(*presenter[json.RawMessage]).showInput,
	}
}
