package events

import (
	"sync"
	"time"
)

// Poll is how often a waiter looks at the database in case a wake-up was lost,
// or came from a process that has no way to send one.
const Poll = 3 * time.Second

// A Hub wakes the goroutines that wait for something in the database to change.
// A topic is a thread's id for its log and runs, or a run's for its cancellation.
// The zero Hub is ready to use.
type Hub struct {
	// Relay, if set, passes topics on to other processes.
	Relay func(topic string)

	mu      sync.Mutex
	waiters map[string]map[chan struct{}]bool
}

// Watch returns a channel that receives after the topic was notified, however
// often. Call it before looking at the database, and stop when done.
func (h *Hub) Watch(topic string) (woken <-chan struct{}, stop func()) {
	wake := make(chan struct{}, 1)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.waiters == nil {
		h.waiters = map[string]map[chan struct{}]bool{}
	}
	if h.waiters[topic] == nil {
		h.waiters[topic] = map[chan struct{}]bool{}
	}
	h.waiters[topic][wake] = true
	return wake, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if delete(h.waiters[topic], wake); len(h.waiters[topic]) == 0 {
			delete(h.waiters, topic)
		}
	}
}

// Notify wakes the topic's waiters in every process.
func (h *Hub) Notify(topic string) {
	h.Wake(topic)
	if h.Relay != nil {
		h.Relay(topic)
	}
}

// Wake wakes the topic's waiters in this process.
func (h *Hub) Wake(topic string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for wake := range h.waiters[topic] {
		select {
		case wake <- struct{}{}:
		default:
		}
	}
}
