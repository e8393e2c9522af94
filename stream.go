package gyre

import (
	"cmp"
	"context"
	"iter"
	"sync"
)

// stream runs work on its own goroutine, and yields its events and then its
// error on the caller's. However the loop ends, it stops the work and waits.
func stream(ctx context.Context, config *runConfig, json bool, work func(context.Context, *listener) error) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		p := new(pipe)
		p.readable.L, p.writable.L = &p.mu, &p.mu
		var worker sync.WaitGroup
		err := errGoexit
		worker.Go(func() {
			defer p.close()
			defer catch(&err)
			err = work(ctx, &listener{pipe: p, modes: cmp.Or(config.modes, DefaultEvents) | anyEvents, json: json})
		})
		defer worker.Wait()
		defer p.close()
		defer cancel()

		var events []Event
		for {
			if events = p.receive(events); len(events) == 0 {
				break
			}
			for i := range events {
				if !yield(events[i], nil) {
					return
				}
			}
		}
		if err != nil {
			yield(Event{}, err)
		}
	}
}

// pipeCapacity is how far a run gets ahead of the batch that its reader is in.
const pipeCapacity = 256

// A pipe is a bounded queue of events. Unlike a channel it hands over all that
// is queued at once, which costs a token much less.
type pipe struct {
	mu                 sync.Mutex
	readable, writable sync.Cond
	events             []Event
	closed             bool
}

// send waits for room. It drops the event only once the reader has left.
func (p *pipe) send(event Event) {
	p.mu.Lock()
	for len(p.events) >= pipeCapacity && !p.closed {
		p.writable.Wait()
	}
	if !p.closed {
		if p.events = append(p.events, event); len(p.events) == 1 {
			p.readable.Signal()
		}
	}
	p.mu.Unlock()
}

// receive waits for events, and takes the array of the last batch in exchange.
// It returns none once the pipe is closed and empty.
func (p *pipe) receive(last []Event) []Event {
	clear(last)
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.events) == 0 && !p.closed {
		p.readable.Wait()
	}
	events := p.events
	p.events = last[:0]
	p.writable.Broadcast()
	return events
}

func (p *pipe) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.readable.Signal()
	p.writable.Broadcast()
}
