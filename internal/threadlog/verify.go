package threadlog

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/gyregraph/gyre/checkpoint"
)

func damaged(seq int64, cause error) error {
	return fmt.Errorf("record %d is %w: %w", seq, checkpoint.ErrDamaged, cause)
}

// verify says what is wrong with a record that was read from a row or an
// export, given its format, whether its checksum fits, and the reading's error.
func (r *Record) verify(format int, intact bool, readErr error) error {
	c := r.Checkpoint
	switch {
	case format > Format:
		return fmt.Errorf("it has format %d, and this version of Gyre reads up to %d", format, Format)
	case readErr != nil:
		return fmt.Errorf("%w%s", readErr, r.holding())
	case !intact:
		return fmt.Errorf("its checksum is wrong%s", r.holding())
	case c != nil && (c.ID.Seq() != r.Seq || c.Parent.Seq() >= r.Seq):
		return errors.New("its checkpoint's ids do not fit its number")
	}
	return nil
}

// holding names the fields that a damaged record affects, as far as it was read.
func (r *Record) holding() string {
	fields := map[string]bool{}
	var writes []Write
	for _, note := range r.Notes {
		writes = append(writes, note.Writes...)
	}
	if c := r.Checkpoint; c != nil {
		writes = slices.Concat(writes, c.Input, c.Edit)
		for _, effect := range c.Effects {
			fields[effect.Field] = true
		}
		if c.Base != nil {
			for name := range c.Base.Values {
				fields[name] = true
			}
		}
	}
	for _, w := range writes {
		fields[w.Field] = true
	}
	if len(fields) == 0 {
		return ""
	}
	return fmt.Sprintf("; it holds the fields %q", slices.Sorted(maps.Keys(fields)))
}
