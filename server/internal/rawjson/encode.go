package rawjson

import (
	"bytes"
	"iter"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/gyregraph/gyre/internal/codec"
)

// A Lazy is a value that has its JSON in pieces, as a large state does.
type Lazy interface {
	// Parts returns compact JSON, in pieces that must not be changed.
	Parts() ([][]byte, error)
}

// Pieces is JSON that is known to be valid and compact.
type Pieces [][]byte

// Parts implements [Lazy].
func (p Pieces) Parts() ([][]byte, error) { return p, nil }

// MarshalJSON joins the pieces.
func (p Pieces) MarshalJSON() ([]byte, error) { return bytes.Join(p, nil), nil }

// With returns an object with one more member, which comes first. Other JSON counts as an empty object.
func (p Pieces) With(name string, value []byte) Pieces {
	with := Pieces{[]byte("{"), Quote(name), []byte(":"), value}
	size := 0
	for _, piece := range p {
		size += len(piece)
	}
	if size <= len("{}") || p[0][0] != '{' {
		return append(with, []byte("}"))
	}
	with = append(with, []byte(","), p[0][1:])
	return append(with, p[1:]...)
}

// Encode passes v's JSON to write, which must not keep it. Each [Lazy] within is
// neither copied nor checked. If v can't be encoded, write is not called.
func Encode(v any, write func(parts [][]byte) error) error {
	e := encoders.Get().(*encoder)
	defer e.release()
	if err := json.MarshalWrite(&e.text, v, e.options); err != nil {
		return err
	}
	text := e.text.Bytes()
	cut := 0
	for _, hole := range e.holes {
		e.parts = append(e.parts, text[cut:hole.end-len("null")])
		e.parts = append(e.parts, hole.parts...)
		cut = hole.end
	}
	e.parts = append(e.parts, text[cut:])
	return write(e.parts)
}

// An encoder writes null for each lazy value, and notes where.
type encoder struct {
	options json.Options
	text    bytes.Buffer
	holes   []hole
	parts   [][]byte
}

type hole struct {
	end   int // of the null in the text
	parts [][]byte
}

// Options are costly to make, as they cache what they learn of each type.
var encoders = sync.Pool{New: func() any {
	e := new(encoder)
	others, _ := json.GetOption(codec.Options, json.WithMarshalers)
	e.options = json.JoinOptions(codec.Options, json.WithMarshalers(json.JoinMarshalers(json.MarshalToFunc(e.leaveHole), others)))
	return e
}}

func (e *encoder) leaveHole(out *jsontext.Encoder, lazy Lazy) error {
	parts, err := lazy.Parts()
	if err != nil {
		return err
	}
	err = out.WriteToken(jsontext.Null)
	e.holes = append(e.holes, hole{end: int(out.OutputOffset()), parts: parts})
	return err
}

func (e *encoder) release() {
	const maxPooled = 1 << 20
	if e.text.Cap() > maxPooled {
		return
	}
	e.text.Reset()
	clear(e.holes)
	clear(e.parts)
	e.holes = e.holes[:0]
	e.parts = e.parts[:0]
	encoders.Put(e)
}

// MemberSpans yields where the value of each member of an object starts and ends. Other JSON has none.
func MemberSpans(data []byte) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		in := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true))
		if opening, err := in.ReadToken(); err != nil || opening.Kind() != '{' {
			return
		}
		for in.PeekKind() == '"' {
			if _, err := in.ReadToken(); err != nil {
				return
			}
			value, err := in.ReadValue()
			end := int(in.InputOffset())
			if err != nil || !yield(end-len(value), end) {
				return
			}
		}
	}
}
