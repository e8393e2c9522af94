package threadlog

import (
	"encoding/binary"
	"hash/crc32"
	"sync"

	"github.com/gyregraph/gyre/internal/codec"
)

var castagnoli = sync.OnceValue(func() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) })

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli()) }

// An encoder appends the members of a record to a row. A [decoder] has a method
// to mirror each of its own, and each function below them.
type encoder struct {
	blobs blobTable
	err   error
}

func (e *encoder) record(b []byte, r *Record) []byte {
	b = binary.AppendVarint(b, r.Seq)
	b = appendText(b, r.Run)
	b = appendCount(b, len(r.Notes))
	for i := range r.Notes {
		b = e.note(b, &r.Notes[i])
	}
	b = appendFlag(b, r.Checkpoint != nil)
	if r.Checkpoint != nil {
		b = e.checkpoint(b, r.Checkpoint)
	}
	return b
}

func (e *encoder) note(b []byte, n *Note) []byte {
	b = appendText(b, string(n.Kind))
	b = appendTexts(b, n.Path)
	b = appendCount(b, n.Order)
	b = appendCount(b, n.Attempts)
	b = e.writes(b, n.Writes)
	b = e.routes(b, n.Routes)
	b = e.value(b, n.Value)
	b = appendText(b, n.Error)
	b = e.question(b, n.Question)
	b = appendText(b, n.By)
	b = binary.AppendVarint(b, n.Micros)
	return e.call(b, n.Call)
}

// question writes JSON, since questions are too rare to deserve a binary form.
func (e *encoder) question(b []byte, q *Question) []byte {
	if q == nil {
		return appendInline(b, nil)
	}
	data, err := codec.Marshal(q)
	if err != nil {
		e.err = err
	}
	return e.value(b, data)
}

func (e *encoder) checkpoint(b []byte, c *Checkpoint) []byte {
	b = appendTexts(b, c.Path)
	b = appendID(b, &c.ID)
	b = appendID(b, &c.Parent)
	b = binary.AppendVarint(b, int64(c.Step))
	b = appendText(b, string(c.Source))
	b = binary.BigEndian.AppendUint64(b, uint64(c.Micros))
	b = e.base(b, c.Base)
	b = e.effects(b, c.Effects)
	b = e.writes(b, c.Edit)
	b = appendTexts(b, c.Ran)
	b = appendText(b, c.As)
	b = e.tasks(b, c.Next)
	b = e.writes(b, c.Input)
	b = appendTexts(b, c.Held)
	b = appendJoins(b, c.Joins)
	return appendText(b, c.By)
}

func (e *encoder) base(b []byte, base *Base) []byte {
	b = appendFlag(b, base != nil)
	if base == nil {
		return b
	}
	b = appendCount(b, len(base.Values))
	for name, value := range base.Values {
		b = appendText(b, name)
		b = e.value(b, value)
	}
	b = appendTexts(b, base.Inherit)
	b = appendTexts(b, base.Private)
	b = appendCount(b, base.Version)
	return e.value(b, base.Shape)
}

func (e *encoder) effects(b []byte, effects []Effect) []byte {
	b = appendCount(b, len(effects))
	for i := range effects {
		effect := &effects[i]
		b = appendText(b, effect.Field)
		b = appendText(b, string(effect.Op))
		b = appendCount(b, effect.At)
		b = appendCount(b, effect.Drop)
		b = e.payload(b, &effect.Payload)
	}
	return b
}

func (e *encoder) tasks(b []byte, tasks []Task) []byte {
	b = appendCount(b, len(tasks))
	for i := range tasks {
		task := &tasks[i]
		b = appendText(b, task.Node)
		b = appendText(b, task.By)
		b = appendCount(b, task.Key)
		b = appendID(b, &task.Origin)
		b = e.payload(b, &task.Payload)
	}
	return b
}

// payload leaves out a value that is stored already.
func (e *encoder) payload(b []byte, p *Payload) []byte {
	b = appendText(b, p.From)
	if p.From != "" {
		return appendCount(b, p.Index)
	}
	return e.value(b, p.Value)
}

func (e *encoder) writes(b []byte, writes []Write) []byte {
	b = appendCount(b, len(writes))
	for i := range writes {
		w := &writes[i]
		b = appendText(b, w.Field)
		b = e.value(b, w.Value)
		b = appendFlag(b, w.Overwrite)
	}
	return b
}

func (e *encoder) routes(b []byte, routes []Route) []byte {
	b = appendCount(b, len(routes))
	for i := range routes {
		route := &routes[i]
		b = appendText(b, route.Node)
		b = e.value(b, route.Input)
		b = appendFlag(b, route.Parent)
	}
	return b
}

func appendJoins(b []byte, joins []Join) []byte {
	b = appendCount(b, len(joins))
	for _, join := range joins {
		b = appendText(b, join.To)
		b = appendTexts(b, join.Arrived)
		b = appendTexts(b, join.Missing)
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

func appendText(b []byte, s string) []byte {
	if s == "" { // as most are
		return append(b, 0)
	}
	return append(appendCount(b, len(s)), s...)
}

func appendID(b []byte, id *ID) []byte {
	if id.IsZero() {
		return appendFlag(b, false)
	}
	return append(appendFlag(b, true), id[:]...)
}

func appendFlag(b []byte, set bool) []byte {
	if set {
		return append(b, 1)
	}
	return append(b, 0)
}

func appendCount(b []byte, n int) []byte { return binary.AppendUvarint(b, uint64(n)) }
