package threadlog

import (
	"encoding/binary"
	"hash/crc32"
	"sync"

	"github.com/gyregraph/gyre/internal/codec"
)

var castagnoli = sync.OnceValue(func() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) })

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli()) }

// An encoder appends the members of a record to data. A [decoder] has a method
// to mirror each of its own.
type encoder struct {
	data  []byte
	blobs blobTable
	err   error
}

func (e *encoder) record(r *Record) {
	e.number(r.Seq)
	e.text(r.Run)
	e.count(len(r.Notes))
	for i := range r.Notes {
		e.note(&r.Notes[i])
	}
	e.flag(r.Checkpoint != nil)
	if r.Checkpoint != nil {
		e.checkpoint(r.Checkpoint)
	}
}

func (e *encoder) note(n *Note) {
	e.text(string(n.Kind))
	e.texts(n.Path)
	e.count(n.Order)
	e.count(n.Attempts)
	e.writes(n.Writes)
	e.routes(n.Routes)
	e.value(n.Value)
	e.text(n.Error)
	e.question(n.Question)
	e.text(n.By)
	e.number(n.Micros)
	e.call(n.Call)
}

// question writes JSON, since questions are too rare to deserve a binary form.
func (e *encoder) question(q *Question) {
	if q == nil {
		e.value(nil)
		return
	}
	data, err := codec.Marshal(q)
	if err != nil {
		e.err = err
	}
	e.value(data)
}

func (e *encoder) checkpoint(c *Checkpoint) {
	e.texts(c.Path)
	e.id(c.ID)
	e.id(c.Parent)
	e.number(int64(c.Step))
	e.text(string(c.Source))
	e.data = binary.BigEndian.AppendUint64(e.data, uint64(c.Micros))
	e.base(c.Base)
	e.effects(c.Effects)
	e.writes(c.Edit)
	e.texts(c.Ran)
	e.text(c.As)
	e.tasks(c.Next)
	e.writes(c.Input)
	e.texts(c.Held)
	e.joins(c.Joins)
	e.text(c.By)
}

func (e *encoder) base(b *Base) {
	e.flag(b != nil)
	if b == nil {
		return
	}
	e.count(len(b.Values))
	for name, value := range b.Values {
		e.text(name)
		e.value(value)
	}
	e.texts(b.Inherit)
	e.texts(b.Private)
	e.count(b.Version)
	e.value(b.Shape)
}

func (e *encoder) effects(effects []Effect) {
	e.count(len(effects))
	for i := range effects {
		effect := &effects[i]
		e.text(effect.Field)
		e.text(string(effect.Op))
		e.count(effect.At)
		e.count(effect.Drop)
		e.payload(&effect.Payload)
	}
}

func (e *encoder) tasks(tasks []Task) {
	e.count(len(tasks))
	for i := range tasks {
		task := &tasks[i]
		e.text(task.Node)
		e.text(task.By)
		e.count(task.Key)
		e.id(task.Origin)
		e.payload(&task.Payload)
	}
}

// payload leaves out a value that is stored already.
func (e *encoder) payload(p *Payload) {
	e.text(p.From)
	if p.From != "" {
		e.count(p.Index)
	} else {
		e.value(p.Value)
	}
}

func (e *encoder) writes(writes []Write) {
	e.count(len(writes))
	for _, w := range writes {
		e.text(w.Field)
		e.value(w.Value)
		e.flag(w.Overwrite)
	}
}

func (e *encoder) routes(routes []Route) {
	e.count(len(routes))
	for _, route := range routes {
		e.text(route.Node)
		e.value(route.Input)
		e.flag(route.Parent)
	}
}

func (e *encoder) joins(joins []Join) {
	e.count(len(joins))
	for _, join := range joins {
		e.text(join.To)
		e.texts(join.Arrived)
		e.texts(join.Missing)
	}
}

func (e *encoder) texts(texts []string) {
	e.count(len(texts))
	for _, s := range texts {
		e.text(s)
	}
}

func (e *encoder) text(s string) {
	e.count(len(s))
	e.data = append(e.data, s...)
}

func (e *encoder) id(id ID) {
	e.flag(!id.IsZero())
	if !id.IsZero() {
		e.data = append(e.data, id[:]...)
	}
}

func (e *encoder) flag(set bool) {
	if set {
		e.count(1)
	} else {
		e.count(0)
	}
}

func (e *encoder) count(n int) { e.data = binary.AppendUvarint(e.data, uint64(n)) }

func (e *encoder) number(n int64) { e.data = binary.AppendVarint(e.data, n) }
