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
	b = appendList(e, b, r.Notes, (*encoder).note)
	return appendOptional(e, b, r.Checkpoint, (*encoder).checkpoint)
}

func (e *encoder) note(b []byte, n *Note) []byte {
	b = appendText(b, string(n.Kind))
	b = appendList(e, b, n.Path, (*encoder).text)
	b = appendCount(b, n.Order)
	b = appendCount(b, n.Attempts)
	b = appendList(e, b, n.Writes, (*encoder).write)
	b = appendList(e, b, n.Routes, (*encoder).route)
	b = e.value(b, n.Value)
	b = appendText(b, n.Error)
	var question []byte
	if n.Question != nil {
		question = e.marshal(n.Question)
	}
	b = e.value(b, question)
	b = appendText(b, n.By)
	b = binary.AppendVarint(b, n.Micros)
	return appendOptional(e, b, n.Call, (*encoder).call)
}

// marshal returns JSON, since questions are too rare to deserve a binary form.
func (e *encoder) marshal(q *Question) []byte {
	data, err := codec.Marshal(q)
	if err != nil {
		e.err = err
	}
	return data
}

func (e *encoder) checkpoint(b []byte, c *Checkpoint) []byte {
	b = appendList(e, b, c.Path, (*encoder).text)
	b = appendID(b, &c.ID)
	b = appendID(b, &c.Parent)
	b = binary.AppendVarint(b, int64(c.Step))
	b = appendText(b, string(c.Source))
	b = binary.BigEndian.AppendUint64(b, uint64(c.Micros))
	b = appendOptional(e, b, c.Base, (*encoder).base)
	b = appendList(e, b, c.Effects, (*encoder).effect)
	b = appendList(e, b, c.Edit, (*encoder).write)
	b = appendList(e, b, c.Ran, (*encoder).text)
	b = appendText(b, c.As)
	b = appendList(e, b, c.Next, (*encoder).task)
	b = appendList(e, b, c.Input, (*encoder).write)
	b = appendList(e, b, c.Held, (*encoder).text)
	b = appendList(e, b, c.Joins, (*encoder).join)
	return appendText(b, c.By)
}

func (e *encoder) base(b []byte, base *Base) []byte {
	b = appendCount(b, len(base.Values))
	for name, value := range base.Values {
		b = appendText(b, name)
		b = e.value(b, value)
	}
	b = appendList(e, b, base.Inherit, (*encoder).text)
	b = appendList(e, b, base.Private, (*encoder).text)
	b = appendCount(b, base.Version)
	return e.value(b, base.Shape)
}

func (e *encoder) effect(b []byte, effect *Effect) []byte {
	b = appendText(b, effect.Field)
	b = appendText(b, string(effect.Op))
	b = appendCount(b, effect.At)
	b = appendCount(b, effect.Drop)
	return e.payload(b, &effect.Payload)
}

func (e *encoder) task(b []byte, task *Task) []byte {
	b = appendText(b, task.Node)
	b = appendText(b, task.By)
	b = appendCount(b, task.Key)
	b = appendID(b, &task.Origin)
	return e.payload(b, &task.Payload)
}

// payload leaves out a value that is stored already.
func (e *encoder) payload(b []byte, p *Payload) []byte {
	b = appendText(b, p.From)
	if p.From != "" {
		return appendCount(b, p.Index)
	}
	return e.value(b, p.Value)
}

func (e *encoder) write(b []byte, w *Write) []byte {
	b = appendText(b, w.Field)
	b = e.value(b, w.Value)
	return appendFlag(b, w.Overwrite)
}

func (e *encoder) route(b []byte, route *Route) []byte {
	b = appendText(b, route.Node)
	b = e.value(b, route.Input)
	return appendFlag(b, route.Parent)
}

func (e *encoder) join(b []byte, join *Join) []byte {
	b = appendText(b, join.To)
	b = appendList(e, b, join.Arrived, (*encoder).text)
	return appendList(e, b, join.Missing, (*encoder).text)
}

func (*encoder) text(b []byte, s *string) []byte { return appendText(b, *s) }

// appendList writes how many items there are, and then each of them.
func appendList[T any](e *encoder, b []byte, items []T, item func(*encoder, []byte, *T) []byte) []byte {
	b = appendCount(b, len(items))
	for i := range items {
		b = item(e, b, &items[i])
	}
	return b
}

// appendOptional writes whether a member is there, and then the member.
func appendOptional[T any](e *encoder, b []byte, p *T, member func(*encoder, []byte, *T) []byte) []byte {
	b = appendFlag(b, p != nil)
	if p == nil {
		return b
	}
	return member(e, b, p)
}

func appendText(b []byte, s string) []byte {
	if s == "" { // as most are
		return append(b, 0)
	}
	return append(appendCount(b, len(s)), s...)
}

func appendID(b []byte, id *ID) []byte {
	if *id == (ID{}) { // IsZero would copy it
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
