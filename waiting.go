package gyre

import (
	"context"
	"sync"
)

// A waitingRoom lets the calls that wait for a thread take turns.
type waitingRoom struct {
	mu    sync.Mutex
	lines map[string]*line
}

type line struct {
	turn   chan struct{} // a channel serves its senders in order
	length int
}

func (w *waitingRoom) enter(ctx context.Context, thread string) (leave func(), err error) {
	w.mu.Lock()
	l := w.lines[thread]
	if l == nil {
		if w.lines == nil {
			w.lines = map[string]*line{}
		}
		l = &line{turn: make(chan struct{}, 1)}
		w.lines[thread] = l
	}
	l.length++
	w.mu.Unlock()
	leaveLine := func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if l.length--; l.length == 0 {
			delete(w.lines, thread)
		}
	}
	select {
	case l.turn <- struct{}{}:
		return func() { <-l.turn; leaveLine() }, nil
	case <-ctx.Done():
		leaveLine()
		return nil, ctx.Err()
	}
}
