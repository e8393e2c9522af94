package model

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
)

const signalName = "event"

// A reply is an answer or a signal. The fallback is the zero reply.
type reply struct {
	Token string `json:"token"`
	// To is the question that the answerer was shown. A signal has none.
	To string `json:"to"`
}

// A witness is told what nodes do, and notes what they must never do.
type witness struct {
	mu     sync.Mutex
	down   bool // makes some work fail
	faults []string
	facts
}

// facts is all that a restore of the database takes back.
type facts struct {
	finished  map[string]bool   // effects
	paths     map[string]string // what each order did
	readers   map[string]string // the place that read each token
	timedOut  map[string]bool   // the questions that got their fallback
	cancelled map[string]bool   // tasks that nobody has continued since
	seen      map[string]bool   // the texts that the model has read
}

func newWitness() *witness {
	return &witness{facts: facts{map[string]bool{}, map[string]string{}, map[string]string{}, map[string]bool{}, map[string]bool{}, map[string]bool{}}}
}

func (f facts) clone() facts {
	return facts{maps.Clone(f.finished), maps.Clone(f.paths), maps.Clone(f.readers), maps.Clone(f.timedOut), maps.Clone(f.cancelled), maps.Clone(f.seen)}
}

func (w *witness) with(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

func (w *witness) fault(format string, args ...any) {
	w.faults = append(w.faults, fmt.Sprintf(format, args...))
}

func (w *witness) isDown() (down bool) {
	w.with(func() { down = w.down })
	return down
}

func (w *witness) doing(effect string) {
	w.with(func() {
		if w.finished[effect] {
			w.fault("the finished effect %s is done again", effect)
		}
	})
}

func (w *witness) done(effect string) { w.with(func() { w.finished[effect] = true }) }

func (w *witness) chose(order, path string) {
	w.with(func() {
		if earlier, ok := w.paths[order]; ok && earlier != path {
			w.fault("the order %s does %s after %s", order, path, earlier)
		}
		w.paths[order] = path
	})
}

func (w *witness) read(place, question string, got reply) {
	w.with(func() {
		if got.Token == "" {
			w.timedOut[question] = true
			return
		}
		if got.To != "" && got.To != question {
			w.fault("the answer to %q reached %q", got.To, question)
		}
		if earlier, ok := w.readers[got.Token]; ok && earlier != place {
			w.fault("%s was read by both %s and %s", got.Token, earlier, place)
		}
		w.readers[got.Token] = place
	})
}

// stopped notes that a task's context ended. One whose process died may be taken over at once.
func (w *witness) stopped(ctx context.Context) {
	if errors.Is(context.Cause(ctx), errKilled) {
		return
	}
	w.with(func() { w.cancelled[gyre.TaskID(ctx)] = true })
}

// continued notes that someone has asked for all unfinished work to go on.
func (w *witness) continued() { w.with(func() { clear(w.cancelled) }) }

func (w *witness) started(ctx context.Context) {
	w.with(func() {
		if id := gyre.TaskID(ctx); w.cancelled[id] {
			w.fault("the cancelled task %s runs, though nobody continued it", id)
		}
	})
}

// asked checks that a request has one result for each call, right after it.
func (w *witness) asked(messages chat.Messages) {
	w.with(func() {
		owed := 0
		for _, m := range messages {
			w.seen[m.Text()] = true
			if isResult := m.Role == chat.RoleTool; isResult != (owed > 0) {
				w.fault("a request has a result without a call, or the reverse")
			}
			owed = max(owed-1, len(m.ToolCalls))
		}
	})
}
