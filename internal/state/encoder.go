package state

import (
	"bytes"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"sync"

	"github.com/gyregraph/gyre/internal/codec"
)

// A publicField is one that callers who speak JSON may see.
type publicField struct {
	*Field
	// holder is a struct of the field alone, with its tag. Encoding a value as
	// that applies options such as omitempty.
	holder reflect.Type
}

func (s *Schema) publicFields() []publicField {
	var fields []publicField
	for _, f := range s.Fields {
		if f.Hidden() {
			continue
		}
		tag := strings.Join(append([]string{f.Name}, f.jsonOptions()...), ",")
		only := reflect.StructField{Name: "F", Type: f.Type, Tag: reflect.StructTag("json:" + strconv.Quote(tag))}
		fields = append(fields, publicField{f, reflect.StructOf([]reflect.StructField{only})})
	}
	return fields
}

// jsonOptions returns what follows the name in the field's json tag.
func (f *Field) jsonOptions() []string {
	_, options, _ := strings.Cut(f.tag.Get("json"), ",")
	return strings.FieldsFunc(options, func(r rune) bool { return r == ',' })
}

// shortList is the length up to which it does not pay to remember a list's JSON.
const shortList = 32

// An Encoder encodes the successive states of one run or thread for callers.
// It remembers the JSON of long lists, which mostly just grow. It is safe for
// concurrent use.
type Encoder struct {
	mu    sync.Mutex
	lists map[*Field]*encodedList
}

// An encodedList is the JSON of the items of an array, which never change. A comma precedes each but the first.
type encodedList struct {
	array Ptr
	// chunks holds the JSON in order. A full one is never copied again, however the list grows.
	chunks [][]byte
	ends   []itemEnd
	size   int
}

type itemEnd struct{ chunk, offset int32 }

// fullChunk is the size beyond which a chunk takes no more items.
const fullChunk = 64 << 10

// Marshal encodes a state as encoding/json would, less its hidden fields.
func (e *Encoder) Marshal(s *Schema, state Ptr) ([]byte, error) {
	parts, err := e.parts(s, state, shortList, func(string) bool { return true })
	if err != nil {
		return nil, err
	}
	return bytes.Join(parts, nil), nil
}

// Parts is Marshal for the wanted fields, in pieces that the caller must not change.
// It copies no list, not even a short one, whose items may be large.
func (e *Encoder) Parts(s *Schema, state Ptr, wanted func(field string) bool) ([][]byte, error) {
	return e.parts(s, state, 0, wanted)
}

// parts remembers the lists that are longer than short.
func (e *Encoder) parts(s *Schema, state Ptr, short int, wanted func(string) bool) ([][]byte, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	parts := [][]byte{[]byte("{")}
	for _, f := range s.public() {
		if !wanted(f.Name) {
			continue
		}
		member, err := e.member(f, f.In(state), short)
		if err != nil {
			return nil, err
		}
		if len(member) > 0 && len(parts) > 1 {
			parts = append(parts, []byte(","))
		}
		parts = append(parts, member...)
	}
	return append(parts, []byte("}")), nil
}

// member returns a field's name and value, or nothing if it is omitted.
func (e *Encoder) member(f publicField, value Ptr, short int) ([][]byte, error) {
	if f.IsList() && f.codec.Container && As[slice](value).len > short {
		return e.list(f.Field, As[slice](value))
	}
	object, err := codec.Marshal(value.value(f.holder).Addr().Interface())
	if err != nil || len(object) == len("{}") {
		return nil, err
	}
	return [][]byte{object[1 : len(object)-1]}, nil
}

func (e *Encoder) list(f *Field, list *slice) ([][]byte, error) {
	name, err := codec.Marshal(f.Name)
	if err != nil {
		return nil, err
	}
	known := e.lists[f]
	if known == nil || known.array != list.data {
		known = &encodedList{array: list.data}
		if e.lists == nil {
			e.lists = map[*Field]*encodedList{}
		}
		e.lists[f] = known
	}
	item := f.item()
	for i := len(known.ends); i < list.len; i++ {
		data, err := codec.Marshal(list.at(i, item).value(item.typ).Addr().Interface())
		if err != nil {
			return nil, fmt.Errorf("field %s: %w", f.GoName, err)
		}
		known.add(data)
	}
	end := known.ends[list.len-1]
	parts := append([][]byte{name, []byte(":[")}, known.chunks[:end.chunk]...)
	return append(parts, known.chunks[end.chunk][:end.offset], []byte("]")), nil
}

// add appends an item's JSON, and may keep it.
func (l *encodedList) add(data []byte) {
	if len(l.ends) > 0 {
		l.write([]byte(","))
	}
	l.write(data)
	last := len(l.chunks) - 1
	l.ends = append(l.ends, itemEnd{int32(last), int32(len(l.chunks[last]))})
}

func (l *encodedList) write(data []byte) {
	l.size += len(data)
	last := len(l.chunks) - 1
	if last < 0 || len(l.chunks[last])+len(data) > fullChunk {
		l.chunks = append(l.chunks, data)
		return
	}
	l.chunks[last] = append(l.chunks[last], data...)
}

// Size returns how many bytes the encoder holds.
func (e *Encoder) Size() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	size := 0
	for _, list := range e.lists {
		size += list.size
	}
	return size
}
