package gyretest

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/gyregraph/gyre/internal/threadlog"
)

// A pairing is a task that waits, with what it got in the record.
type pairing struct {
	wait
	answer *answer
}

// match pairs the tasks that wait with unused answers to the same questions, and uses those.
func (p *player) match(waits []wait, answers []*answer) (pairs []pairing) {
	for _, ownOnly := range []bool{true, false} {
		for _, w := range waits {
			asked := questionJSON(w.question)
			at := slices.IndexFunc(answers, func(a *answer) bool {
				return !a.used && (a.address == addressOf(w.address)) == ownOnly && p.same(questionJSON(a.question), asked)
			})
			if at >= 0 {
				answers[at].used = true
				pairs = append(pairs, pairing{w, answers[at]})
			}
		}
		if len(pairs) > 0 { // the others may be waiting still in the record
			break
		}
	}
	return pairs
}

// checkAllAsked reports a question that the recorded thread never asked.
func (p *player) checkAllAsked(waits []wait) error {
	for _, w := range waits {
		asked := questionJSON(w.question)
		if p.wasAsked(asked) {
			continue
		}
		var recorded json.RawMessage
		for _, a := range slices.Backward(p.scene.answers) {
			if !a.used {
				recorded = questionJSON(a.question)
			}
		}
		return p.differs(fmt.Sprintf("the question of %q", w.question.Task), recorded, asked)
	}
	return nil
}

// wasAsked looks at the newest questions first, from the scene's last, since one that waits is seldom older.
func (p *player) wasAsked(asked json.RawMessage) bool {
	for _, q := range slices.Backward(p.script.asked[:p.scene.asked]) {
		if p.same(questionJSON(q), asked) {
			return true
		}
	}
	return slices.ContainsFunc(p.script.asked[p.scene.asked:], func(q *threadlog.Question) bool { return p.same(questionJSON(q), asked) })
}
