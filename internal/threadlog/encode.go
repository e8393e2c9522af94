package threadlog

import (
	"encoding/binary"
	"hash/crc32"
	"sync"

	"github.com/gyregraph/gyre/internal/codec"
)

var castagnoli = sync.OnceValue(func() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) })

// Append appends the record as a row's data: the format, each member in order,
// and a checksum of all that. Its values must be compact JSON. A [decoder]
// mirrors each function here.
func (r *Record) Append(b []byte) ([]byte, error) {
	start := len(b)
	b = appendNumber(append(b, Format), r.Seq)
	b = appendText(b, r.Run)
	b = appendCount(b, len(r.Notes))
	for i := range r.Notes {
		var err error
		if b, err = r.Notes[i].append(b); err != nil {
			return nil, err
		}
	}
	if b = appendFlag(b, r.Checkpoint != nil); r.Checkpoint != nil {
		b = r.Checkpoint.append(b)
	}
	return binary.BigEndian.AppendUint32(b, crc32.Checksum(b[start:], castagnoli())), nil
}

func (n *Note) append(b []byte) (_ []byte, err error) {
	b = appendText(b, n.Kind)
	b = appendTexts(b, n.Path)
	b = appendCount(b, n.Order)
	b = appendCount(b, n.Attempts)
	b = appendWrites(b, n.Writes)
	b = appendCount(b, len(n.Routes))
	for i := range n.Routes {
		route := &n.Routes[i]
		b = appendText(b, route.Node)
		b = appendText(b, route.Input)
		b = appendFlag(b, route.Parent)
	}
	b = appendText(b, n.Value)
	b = appendText(b, n.Error)
	var question []byte
	if n.Question != nil {
		question, err = codec.Marshal(n.Question)
	}
	return appendText(b, question), err
}

func (c *Checkpoint) append(b []byte) []byte {
	b = appendTexts(b, c.Path)
	b = appendID(b, &c.ID)
	b = appendID(b, &c.Parent)
	b = appendNumber(b, int64(c.Step))
	b = appendText(b, c.Source)
	b = binary.BigEndian.AppendUint64(b, uint64(c.Micros))
	if b = appendFlag(b, c.Base != nil); c.Base != nil {
		b = c.Base.append(b)
	}
	b = appendCount(b, len(c.Effects))
	for i := range c.Effects {
		effect := &c.Effects[i]
		b = appendText(b, effect.Field)
		b = appendText(b, effect.Op)
		b = appendCount(b, effect.At)
		b = appendCount(b, effect.Drop)
		b = effect.append(b)
	}
	b = appendWrites(b, c.Edit)
	b = appendTexts(b, c.Ran)
	b = appendText(b, c.As)
	b = appendCount(b, len(c.Next))
	for i := range c.Next {
		task := &c.Next[i]
		b = appendText(b, task.Node)
		b = appendText(b, task.By)
		b = appendCount(b, task.Key)
		b = appendID(b, &task.Origin)
		b = task.append(b)
	}
	b = appendWrites(b, c.Input)
	b = appendTexts(b, c.Held)
	b = appendCount(b, len(c.Joins))
	for _, join := range c.Joins {
		b = appendTexts(appendTexts(appendText(b, join.To), join.Arrived), join.Missing)
	}
	return b
}

func (s *Base) append(b []byte) []byte {
	b = appendCount(b, len(s.Values))
	for name, value := range s.Values {
		b = appendText(appendText(b, name), value)
	}
	return appendCount(appendTexts(appendTexts(b, s.Inherit), s.Private), s.Version)
}

func (p *Payload) append(b []byte) []byte {
	if b = appendText(b, p.From); p.From != "" {
		return appendCount(b, p.Index)
	}
	return appendText(b, p.Value)
}

func appendWrites(b []byte, writes []Write) []byte {
	b = appendCount(b, len(writes))
	for i := range writes {
		w := &writes[i]
		b = appendFlag(appendText(appendText(b, w.Field), w.Value), w.Overwrite)
	}
	return b
}

func appendTexts(b []byte, texts []string) []byte {
	b = appendCount(b, len(texts))
	for _, s := range texts {
		b = appendText(b, s)
	}
	return b
}

func appendText[T ~string | ~[]byte](b []byte, s T) []byte {
	if b = appendCount(b, len(s)); len(s) == 0 {
		return b
	}
	return append(b, s...)
}

func appendID(b []byte, id *ID) []byte {
	if id.IsZero() {
		return append(b, 0)
	}
	return append(append(b, 1), id[:]...)
}

func appendFlag(b []byte, set bool) []byte {
	if set {
		return append(b, 1)
	}
	return append(b, 0)
}

func appendCount(b []byte, n int) []byte { return binary.AppendUvarint(b, uint64(n)) }

func appendNumber(b []byte, n int64) []byte { return binary.AppendVarint(b, n) }
