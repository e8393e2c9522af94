package engine

import (
	"encoding/json"

	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// A storedForm says how a state in memory compares with what its thread has stored of it.
type storedForm struct {
	// unknown holds the stored fields that the state type lacks.
	unknown map[string]json.RawMessage
	// storedPrivate names the stored fields that are hidden.
	storedPrivate []string
	// missing holds the fields of the state type that were not stored.
	missing []*state.Field
	// storedJoins holds the joins of the release that stored the state, if that had another shape.
	storedJoins *[]threadlog.Join
	// stale means that the stored form has other fields, so effects would not fit it.
	stale bool
	// ahead means that the state has changes which no checkpoint has.
	ahead bool
	// size is that of the state's JSON when it was last measured.
	size int
	// appended is how much longer the JSON of each list has got since, if it only grew.
	// grown is the sum of that.
	appended map[string]int
	grown    int
	// replay is the size of the records since the whole state was last stored.
	replay int
}

// noteGrowth keeps up the estimate of the state's size. Measuring a state takes
// encoding it, which a conversation is thus spared.
func (f *storedForm) noteGrowth(effects []threadlog.Effect) {
	for i := range effects {
		effect := &effects[i]
		switch {
		case effect.Op == threadlog.OpSplice && effect.Drop == 0:
			if f.appended == nil {
				f.appended = map[string]int{}
			}
			f.appended[effect.Field] += len(effect.Value)
			f.grown += len(effect.Value)
		case f.grown > 0:
			f.grown -= f.appended[effect.Field]
			delete(f.appended, effect.Field)
		}
	}
}
