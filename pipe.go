package gyre

import "sync"

// pipeCapacity is how far a run gets ahead of the batch that its reader is in.
const pipeCapacity = 256

// An envelope is an [Event] on its way. A task's events share their origin, which
// halves the memory that passes from the run's core to the reader's.
type envelope struct {
	from *origin
	data any
}

// An origin is what events are about. The zero one is the streamed graph itself.
type origin struct {
	path    Path
	attempt int
}

func (e envelope) open() Event {
	return Event{Path: e.from.path, Attempt: e.from.attempt, Data: e.data}
}

// A pipe is a bounded queue of events. Unlike a channel it hands over all that
// is queued at once, which makes a streamed token over a tenth cheaper.
type pipe struct {
	mu       sync.Mutex // guards the fields below
	readable sync.Cond
	writable sync.Cond
	events   []envelope
	closed   bool
}

func newPipe() *pipe {
	p := new(pipe)
	p.readable.L = &p.mu
	p.writable.L = &p.mu
	return p
}

// send waits for room. It drops the event only once the reader has left.
func (p *pipe) send(event envelope) {
	p.mu.Lock()
	for len(p.events) >= pipeCapacity && !p.closed {
		p.writable.Wait()
	}
	if !p.closed {
		p.events = append(p.events, event)
		if len(p.events) == 1 {
			p.readable.Signal()
		}
	}
	p.mu.Unlock()
}

// receive waits for events, and takes the array of the last batch in exchange.
// It returns none once the pipe is closed and empty.
func (p *pipe) receive(last []envelope) []envelope {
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
