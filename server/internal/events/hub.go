package events

import (
	"maps"
	"slices"
	"sync"
)

// A Hub passes on that something in the database has changed. The zero Hub is
// ready to use.
type Hub struct {
	// Relay, if set, passes topics on to other processes.
	Relay func(topic string)

	mu       sync.Mutex
	watchers map[string][]*func()
}

// Watch calls wake, which must not block, whenever the topic is notified. Call
// it before looking at the database, and stop when done.
func (h *Hub) Watch(topic string, wake func()) (stop func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.watchers == nil {
		h.watchers = map[string][]*func(){}
	}
	h.watchers[topic] = append(h.watchers[topic], &wake)
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.watchers[topic] = slices.DeleteFunc(h.watchers[topic], func(w *func()) bool { return w == &wake })
		if len(h.watchers[topic]) == 0 {
			delete(h.watchers, topic)
		}
	}
}

// Topics lists those that are watched.
func (h *Hub) Topics() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.AppendSeq(make([]string, 0, len(h.watchers)), maps.Keys(h.watchers))
}

// Notify wakes the topic's watchers in every process.
func (h *Hub) Notify(topic string) {
	h.Wake(topic)
	if h.Relay != nil {
		h.Relay(topic)
	}
}

// Wake wakes the topic's watchers in this process.
func (h *Hub) Wake(topic string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, wake := range h.watchers[topic] {
		(*wake)()
	}
}
