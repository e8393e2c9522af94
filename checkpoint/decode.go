package checkpoint

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/gyregraph/gyre/internal/codec"
)

// ErrDamaged means that stored data is not as it was written.
var ErrDamaged = errors.New("damaged")

func damaged(seq int64, cause error) error {
	return fmt.Errorf("record %d is %w: %w", seq, ErrDamaged, cause)
}

// decode reads and verifies a row's data.
func decode(data []byte) (*Record, error) {
	var stored struct {
		Format int `json:"format"`
		Record
	}
	err := codec.Unmarshal(data, &stored)
	switch body := data[:max(0, len(data)-sumLength)]; {
	case stored.Format > Format:
		return nil, fmt.Errorf("it has format %d, and this version of Gyre reads up to %d", stored.Format, Format)
	case err != nil:
		return nil, fmt.Errorf("%w%s", err, stored.holding())
	case !bytes.Equal(appendSum(nil, body), data[len(body):]):
		return nil, fmt.Errorf("its checksum is wrong%s", stored.holding())
	}
	if c := stored.Checkpoint; c != nil && (c.ID.seq() != stored.Seq || c.Parent.seq() >= stored.Seq) {
		return nil, errors.New("its checkpoint's ids do not fit its number")
	}
	return &stored.Record, nil
}

func decodeRow(row Row) (*Record, error) {
	record, err := decode(row.Data)
	if err == nil && record.Seq != row.Seq {
		err = fmt.Errorf("it holds record %d", record.Seq)
	}
	if err != nil {
		return nil, damaged(row.Seq, err)
	}
	return record, nil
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
