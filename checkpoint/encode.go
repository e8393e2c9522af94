package checkpoint

import (
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/gyregraph/gyre/internal/codec"
)

var castagnoli = sync.OnceValue(func() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) })

// Append appends the record as a row's data: a JSON object whose last member
// is the checksum of all before it. Its values must be valid, compact JSON.
//
// It writes what the types' tags describe. Doing so by hand spares each step
// the cost of reflection and of scanning values that were just encoded.
func (r *Record) Append(b []byte) ([]byte, error) {
	start := len(b)
	e := encoder{b: b}
	e.number(`{"format":`, Format)
	e.number(`,"seq":`, r.Seq)
	e.text(`,"run":`, r.Run)
	if len(r.Notes) > 0 {
		e.put(`,"notes":[`)
		for i := range r.Notes {
			e.note(&r.Notes[i])
		}
		e.closeList()
	}
	if r.Checkpoint != nil {
		e.checkpoint(r.Checkpoint)
	}
	return appendSum(e.b, e.b[start:]), e.err
}

const sumLength = len(`,"sum":"01234567"}`)

func appendSum(b, body []byte) []byte {
	var sum [4]byte
	binary.BigEndian.PutUint32(sum[:], crc32.Checksum(body, castagnoli()))
	return append(hex.AppendEncode(append(b, `,"sum":"`...), sum[:]), `"}`...)
}

// An encoder appends members, given with their leading punctuation, and leaves
// out those that are zero. Each element of a list ends in a comma.
type encoder struct {
	b   []byte
	err error
}

func (e *encoder) put(s string) { e.b = append(e.b, s...) }

func (e *encoder) closeList() { e.b[len(e.b)-1] = ']' }

func (e *encoder) quote(prefix, s string) {
	var err error
	if e.b, err = jsontext.AppendQuote(append(e.b, prefix...), s); err != nil {
		e.err = err
	}
}

// word writes one of this package's constants, which need no escaping.
func (e *encoder) word(prefix, s string) {
	e.b = append(append(append(append(e.b, prefix...), '"'), s...), '"')
}

func (e *encoder) number(prefix string, n int64) {
	e.b = strconv.AppendInt(append(e.b, prefix...), n, 10)
}

func (e *encoder) text(prefix, s string) {
	if s != "" {
		e.quote(prefix, s)
	}
}

func (e *encoder) count(prefix string, n int) {
	if n != 0 {
		e.number(prefix, int64(n))
	}
}

func (e *encoder) flag(member string, set bool) {
	if set {
		e.put(member)
	}
}

func (e *encoder) raw(prefix string, value []byte) {
	if value != nil {
		e.b = append(append(e.b, prefix...), value...)
	}
}

func (e *encoder) id(prefix string, id *ID) {
	if !id.IsZero() {
		e.b = append(id.appendText(append(append(e.b, prefix...), '"')), '"')
	}
}

// rare leaves a member that few records have to the library.
func (e *encoder) rare(prefix string, v any) {
	data, err := codec.Marshal(v)
	if e.raw(prefix, data); err != nil {
		e.err = err
	}
}

func (e *encoder) texts(prefix string, list []string) {
	for _, s := range list {
		e.quote(prefix, s)
		prefix = ","
	}
	e.flag("]", len(list) > 0)
}

func (e *encoder) writes(prefix string, list []Write) {
	if len(list) == 0 {
		return
	}
	e.put(prefix)
	for i := range list {
		e.quote(`{"field":`, list[i].Field)
		e.raw(`,"value":`, list[i].Value)
		e.flag(`,"overwrite":true`, list[i].Overwrite)
		e.put("},")
	}
	e.closeList()
}

func (e *encoder) payload(p *Payload) {
	if p.From == "" {
		e.raw(`,"value":`, p.Value)
		return
	}
	e.quote(`,"from":`, p.From)
	e.count(`,"index":`, p.Index)
}

func (e *encoder) note(n *Note) {
	e.word(`{"kind":`, string(n.Kind))
	e.texts(`,"path":[`, n.Path)
	e.count(`,"order":`, n.Order)
	e.count(`,"attempts":`, n.Attempts)
	e.writes(`,"writes":[`, n.Writes)
	if len(n.Routes) > 0 {
		e.put(`,"routes":[`)
		for i := range n.Routes {
			e.quote(`{"node":`, n.Routes[i].Node)
			e.raw(`,"input":`, n.Routes[i].Input)
			e.flag(`,"parent":true`, n.Routes[i].Parent)
			e.put("},")
		}
		e.closeList()
	}
	e.raw(`,"value":`, n.Value)
	e.text(`,"error":`, n.Error)
	if n.Question != nil {
		e.rare(`,"question":`, n.Question)
	}
	e.put("},")
}

func (e *encoder) checkpoint(c *Checkpoint) {
	e.number(`,"checkpoint":{"step":`, int64(c.Step))
	e.texts(`,"path":[`, c.Path)
	e.id(`,"id":`, &c.ID)
	e.id(`,"parent":`, &c.Parent)
	e.word(`,"source":`, string(c.Source))
	e.number(`,"time":`, c.Micros)
	if c.Base != nil {
		e.rare(`,"base":`, c.Base)
	}
	if len(c.Effects) > 0 {
		e.put(`,"effects":[`)
		for i := range c.Effects {
			effect := &c.Effects[i]
			e.quote(`{"field":`, effect.Field)
			e.word(`,"op":`, string(effect.Op))
			e.count(`,"at":`, effect.At)
			e.count(`,"drop":`, effect.Drop)
			e.payload(&effect.Payload)
			e.put("},")
		}
		e.closeList()
	}
	e.writes(`,"edit":[`, c.Edit)
	e.texts(`,"ran":[`, c.Ran)
	e.text(`,"as":`, c.As)
	if len(c.Next) > 0 {
		e.put(`,"next":[`)
		for i := range c.Next {
			task := &c.Next[i]
			e.quote(`{"node":`, task.Node)
			e.text(`,"by":`, task.By)
			e.count(`,"key":`, task.Key)
			e.id(`,"origin":`, &task.Origin)
			e.payload(&task.Payload)
			e.put("},")
		}
		e.closeList()
	}
	e.writes(`,"input":[`, c.Input)
	e.texts(`,"held":[`, c.Held)
	if len(c.Joins) > 0 {
		e.rare(`,"joins":`, c.Joins)
	}
	e.put("}")
}
