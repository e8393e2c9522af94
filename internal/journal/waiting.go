package journal

import (
	"context"
	"sync"
)

// A waitingRoom lets the calls that wait for a thread take turns, in the order
// in which they came.
type waitingRoom struct {
	mu    sync.Mutex // guards lines, and the length of each
	lines map[string]*line
}

// A line holds the calls for one thread.
type line struct {
	turn   chan struct{} // full while a call has its turn; a channel serves its senders in order
	length int
}

// enter waits for the caller's turn, which lasts until it calls leave. queued
// says whether another call was there first.
func (w *waitingRoom) enter(ctx context.Context, thread string) (leave func(), queued bool, err error) {
	l, queued := w.join(thread)
	select {
	case l.turn <- struct{}{}:
		return func() {
			<-l.turn
			w.quit(thread, l)
		}, queued, nil
	case <-ctx.Done():
		w.quit(thread, l)
		return nil, queued, ctx.Err()
	}
}

func (w *waitingRoom) join(thread string) (_ *line, queued bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.lines == nil {
		w.lines = map[string]*line{}
	}
	l := w.lines[thread]
	if l == nil {
		l = &line{turn: make(chan struct{}, 1)}
		w.lines[thread] = l
	}
	l.length++
	return l, l.length > 1
}

func (w *waitingRoom) quit(thread string, l *line) {
	w.mu.Lock()
	defer w.mu.Unlock()
	l.length--
	if l.length == 0 {
		delete(w.lines, thread)
	}
}
