package engine

import (
	"encoding/json"
	"sync"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// Tallies holds the values that a server keeps beside the fields of a thread's
// state, where a fork or a rollback does not take them back.
type Tallies struct {
	mu      sync.Mutex
	byField map[string]json.RawMessage
}

// LoadTallies reads what [Tallies.Stored] returned. The empty string holds none.
func LoadTallies(stored string) (*Tallies, error) {
	t := &Tallies{byField: map[string]json.RawMessage{}}
	if stored == "" {
		return t, nil
	}
	return t, codec.Unmarshal([]byte(stored), &t.byField)
}

// Stored returns the tallies as JSON, or nothing if there are none.
func (t *Tallies) Stored() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.byField) == 0 {
		return ""
	}
	data, _ := codec.Marshal(t.byField) // each value has been encoded before
	return string(data)
}

// UpdateTally passes the tally of a field through update, and returns the result.
// Where the task t, which may be nil, has no tally, update gets a zero T.
func UpdateTally[T any](t *Task, field string, update func(T) T) (T, error) {
	tallies := t.talliesOf(field)
	if tallies == nil {
		return update(*new(T)), nil
	}
	var value T
	tallies.mu.Lock()
	defer tallies.mu.Unlock()
	if stored := tallies.byField[field]; stored != nil {
		if err := codec.Unmarshal(stored, &value); err != nil {
			return value, Fatalf("the tally of %q: %w", field, err)
		}
	}
	value = update(value)
	data, err := codec.Marshal(value)
	if err != nil {
		return value, Fatalf("the tally of %q: %w", field, err)
	}
	tallies.byField[field] = data
	return value, nil
}

// talliesOf returns the server's tallies if the task's field is that of the thread
// itself. A graph that a node calls has a state of its own, and so gets none.
func (t *Task) talliesOf(field string) *Tallies {
	if t == nil || !t.env.onThread() {
		return nil
	}
	relayed, _ := t.Value(relayedKey{}).(Relayed)
	if relayed.Tallies == nil || relayed.RunID != t.env.session.RunID() {
		return nil
	}
	for e := t.env; e.host != nil; e = e.host.env {
		if e.link == nil || !e.link.sharesAll([]threadlog.Write{{Field: field}}) {
			return nil
		}
	}
	return relayed.Tallies
}
