package state

import (
	"hash/crc32"
	"hash/maphash"
	"math/bits"
	"reflect"
	"sync"

	"github.com/gyregraph/gyre/internal/codec"
)

// A fingerprint sums up the memory that a value's refs lead to, so that a change
// in place can be noticed without keeping a copy. It takes addresses for what
// they are, and so is good only for the very value that it was taken of. Strings
// can't change, so it never reads their bytes.
//
// It can be extended by a list's new items and corrected for a map's changed
// entries, so keeping it costs what a step changed.
type fingerprint struct {
	items  int    // of a list, so far
	array  uint32 // the checksum of those items' own bytes
	behind uint64 // the sum of the hashes of all else, which needs no order
	work   int    // roughly how many values it took to get
}

var (
	seed       = maphash.MakeSeed()
	castagnoli = sync.OnceValue(func() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) })
)

// bytesPerValue is how many bytes take as long to hash as one value takes to visit.
const bytesPerValue = 256

func (p fingerprint) matches(other fingerprint) bool {
	return p.items == other.items && p.array == other.array && p.behind == other.behind
}

// fingerprint takes that of a value of the field.
func (f *Field) fingerprint(value Ptr) fingerprint {
	var p fingerprint
	switch f.Type.Kind() {
	case reflect.Slice:
		p.addItems(f, As[slice](value))
	case reflect.Map:
		p.addEntries(f, value)
	default:
		p.add(hashBehind(f.layout, value))
	}
	return p
}

func (p *fingerprint) add(hash uint64, work int) {
	p.behind += hash
	p.work += work
}

// addItems extends a list's fingerprint by the items that it lacks.
func (p *fingerprint) addItems(f *Field, list *slice) {
	if p.items == list.len {
		return
	}
	item := f.item()
	fresh := list.bytes(item)[uintptr(p.items)*item.size:]
	p.array = crc32.Update(p.array, castagnoli(), fresh)
	p.work += len(fresh) / bytesPerValue
	if !item.flat() {
		for i := p.items; i < list.len; i++ {
			p.add(hashBehind(item, list.at(i, item)))
		}
	}
	p.items = list.len
}

func (p *fingerprint) addEntries(f *Field, m Ptr) {
	f.eachEntry(m, func(e *mapEntry) { p.add(e.hash(f.item())) })
}

// merge corrects a map's fingerprint for the entries that are about to be put into it.
func (p *fingerprint) merge(f *Field, m, delta Ptr) {
	f.eachEntry(delta, func(e *mapEntry) {
		p.add(e.hash(f.item()))
		if old := m.value(f.Type).MapIndex(e.key); old.IsValid() {
			e.value.Set(old)
			hash, work := e.hash(f.item())
			p.add(-hash, -work)
		}
	})
}

// A mapEntry is an addressable copy of one.
type mapEntry struct{ key, value reflect.Value }

// eachEntry goes through a map of the field's type. It reuses the memory for
// its copies, since a small map is gone through at every step.
func (f *Field) eachEntry(m Ptr, visit func(*mapEntry)) {
	if m.target().IsNil() {
		return
	}
	e, reused := f.entries.Get().(*mapEntry)
	if !reused {
		e = &mapEntry{newValue(f.Type.Key()), newValue(f.Type.Elem())}
	}
	for entry := m.value(f.Type).MapRange(); entry.Next(); {
		e.key.SetIterKey(entry)
		e.value.SetIterValue(entry)
		visit(e)
	}
	f.entries.Put(e)
}

func (e *mapEntry) hash(elem *layout) (hash uint64, work int) {
	behind, work := hashBehind(elem, addressOf(e.value))
	return hashEntry(e.key, elem, addressOf(e.value)) + behind, work
}

// hashEntry hashes a key by its content, since putting an equal key may or may
// not replace it.
func hashEntry(key reflect.Value, elem *layout, value Ptr) uint64 {
	var keyHash uint64
	switch {
	case key.Kind() == reflect.String:
		keyHash = maphash.String(seed, key.String())
	case key.CanInt():
		keyHash = uint64(key.Int())
	default:
		keyHash = maphash.Comparable(seed, key.Interface())
	}
	return mix(keyHash, maphash.Bytes(seed, value.bytes(elem.size)))
}

// mix ties a hash to an address or a key, so that a sum of such changes when two hashes change places.
func mix(place, hash uint64) uint64 {
	high, low := bits.Mul64(place^oddBits, hash)
	return high ^ low
}

// oddBits keeps small keys, and zero above all, from making a poor factor.
const oddBits = 0x9e3779b97f4a7c15

// hashBehind sums up what a value's refs lead to.
func hashBehind(l *layout, value Ptr) (hash uint64, work int) {
	h := hasher{trail: newTrail(l)}
	h.refs(l, value, 0)
	return h.sum, h.work
}

// A hasher adds up one hash for each array, map entry and pointee that it
// reaches. Each includes its address, so that moving content around shows.
type hasher struct {
	sum   uint64
	work  int
	trail trail
}

func (h *hasher) refs(l *layout, value Ptr, depth int) {
	h.work++
	refs := l.refs
	for i := range refs {
		if r := &refs[i]; !r.isNil(value.add(r.offset)) {
			h.ref(r, value.add(r.offset), depth)
		}
	}
}

func (h *hasher) ref(r *ref, at Ptr, depth int) {
	switch r.kind {
	case sliceRef:
		h.array(r, As[slice](at), depth+1)
	case pointerRef:
		h.array(r, &slice{data: at.target(), len: 1}, depth+1)
	case mapRef:
		h.entries(r, at, depth+1)
	case interfaceRef:
		// What it holds never changes, though what that leads to may.
		held := at.value(r.typ).Elem()
		if l := layoutOf(held.Type()); !l.flat() && l.storable() {
			h.refs(l, box(held), depth)
		}
	case opaqueRef:
		data, _ := codec.TypeOf(r.typ).Marshal(at.value(r.typ)) // one that fails has no content to guard
		h.sum += maphash.Bytes(seed, data)
		h.work += len(data)
	}
}

func (h *hasher) array(r *ref, list *slice, depth int) {
	if list.len == 0 || !h.trail.firstVisit(stretch{visit{list.data, r.typ}, list.len}, depth) {
		return
	}
	item := r.elem
	memory := list.bytes(item)
	h.sum += mix(list.data.address(), maphash.Bytes(seed, memory))
	h.work += 1 + len(memory)/bytesPerValue
	if item.flat() {
		return
	}
	for i := range list.len {
		h.refs(item, list.at(i, item), depth)
	}
}

func (h *hasher) entries(r *ref, at Ptr, depth int) {
	m := at.value(r.typ)
	if m.Len() == 0 || !h.trail.firstVisit(stretch{visit: visit{at.target(), r.typ}}, depth) {
		return
	}
	key := newValue(r.typ.Key())
	value := newValue(r.typ.Elem())
	for entry := m.MapRange(); entry.Next(); {
		key.SetIterKey(entry)
		value.SetIterValue(entry)
		h.sum += mix(at.target().address(), hashEntry(key, r.elem, addressOf(value)))
		h.refs(r.elem, addressOf(value), depth)
	}
}
