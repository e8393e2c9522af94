package threadlog

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
)

// MaxRecord is the size of the largest record, with its blobs in place. The
// databases hold no larger row.
const MaxRecord = 1 << 30

var errTooLarge = fmt.Errorf("a record may hold %d MiB at most", MaxRecord>>20)

// A Writer turns the records that one holder of a thread's claim adds into rows.
// Each row must be stored, or the writer and the [Loaded] that it came from
// dropped, since later rows refer to it. It is not safe for concurrent use.
type Writer struct {
	// stamp ends each of its rows. It is random, and a writer builds on one
	// history only, so a row's number and tail identify all the rows up to it.
	stamp    uint64
	blobs    *blobIndex
	requests *recentRequests
	hasher   blobHasher
}

const stampSize = 8

// Writer returns a writer for the rows that follow those that l was read from.
func (l *Loaded) Writer() Writer {
	return Writer{stamp: rand.Uint64(), blobs: &l.blobs, requests: &l.requests}
}

// newWriter returns a writer whose rows refer to none but its own.
func newWriter() Writer { return new(Loaded).Writer() }

// Append appends a record, whose values must be compact JSON, as a row's data.
// It also returns the record's size with its blobs in place, which is what
// loading it costs.
func (w *Writer) Append(b []byte, r *Record) (data []byte, size int, err error) {
	e := encoder{blobs: blobTable{hasher: &w.hasher, known: *w.blobs, row: r.Seq}}
	data = appendCount(b, Format)
	data = e.record(data, r)
	size = len(data) - len(b) + e.blobs.used
	if size > MaxRecord {
		return nil, 0, errTooLarge
	}
	data = appendList(&e, data, e.blobs.list, (*encoder).blob)
	if e.err != nil {
		return nil, 0, e.err
	}
	w.blobs.add(e.blobs.list)
	if r.Checkpoint == nil {
		w.requests.add(r)
	}
	data = binary.BigEndian.AppendUint64(data, w.stamp)
	data = binary.BigEndian.AppendUint32(data, checksum(data[len(b):]))
	return data, size, nil
}

// A blobHasher remembers the blob that it hashed last. A tool's long result comes up to three times in
// a row: from its task, from its node, and in a recorded request. Comparing is ten times faster than hashing.
type blobHasher struct {
	content []byte
	hash    blobHash
}

func (h *blobHasher) sum(content []byte) blobHash {
	if !bytes.Equal(content, h.content) {
		h.content = append(h.content[:0], content...)
		h.hash = sha256.Sum256(content)
	}
	return h.hash
}

// A blobTable lists the blobs that the values of one row use.
type blobTable struct {
	hasher *blobHasher
	known  blobIndex // of the earlier rows
	row    int64

	list     []blob
	contents [][]byte         // of each in list
	position map[blobHash]int // in list
	used     int              // bytes, each use counted
}

// use returns the position of a blob, which it adds if need be.
func (t *blobTable) use(content []byte) int {
	t.used += len(content)
	hash := t.hasher.sum(content)
	if i, listed := t.position[hash]; listed {
		return i
	}
	row, stored := t.known[hash]
	if !stored {
		row = t.row
	}
	if t.position == nil {
		t.position = map[blobHash]int{}
	}
	t.position[hash] = len(t.list)
	t.list = append(t.list, blob{hash: hash, size: len(content), row: row})
	t.contents = append(t.contents, content)
	return len(t.list) - 1
}

// A value or a part of one starts with a number, whose lowest bit says what the
// others count.
const (
	inline   = 0 // the bytes that follow
	indirect = 1 // for a value, the parts that follow; for a part, its position in the blob table
)

func (e *encoder) value(b []byte, v json.RawMessage) []byte {
	if len(v) == 0 { // as most are
		return append(b, inline)
	}
	return e.parts(b, v)
}

// parts writes a value that is not empty.
func (e *encoder) parts(b []byte, v json.RawMessage) []byte {
	if len(v) < minBlob {
		return appendInline(b, v)
	}
	parts := split(v)
	b = appendCount(b, len(parts)<<1|indirect)
	for _, part := range parts {
		if isBlob(part) {
			b = appendCount(b, e.blobs.use(part)<<1|indirect)
		} else {
			b = appendInline(b, part)
		}
	}
	return b
}

func appendInline(b, value []byte) []byte {
	return append(appendCount(b, len(value)<<1|inline), value...)
}

// blob writes one that the record used, with its content if it is new.
func (e *encoder) blob(b []byte, used *blob) []byte {
	b = append(b, used.hash[:]...)
	b = appendCount(b, used.size)
	b = binary.AppendVarint(b, used.row)
	if used.row != e.blobs.row {
		return b
	}
	return e.compressed(b, e.blobs.contents[e.blobs.position[used.hash]])
}

// compressed writes content after its compressed length. That has four bytes,
// so that it can be filled in afterwards.
func (e *encoder) compressed(b []byte, content []byte) []byte {
	zstd, err := compressor()
	if err != nil {
		e.err = err
		return b
	}
	b = binary.BigEndian.AppendUint32(b, 0)
	start := len(b)
	b = zstd.EncodeAll(content, slices.Grow(b, len(content)/2))
	binary.BigEndian.PutUint32(b[start-4:], uint32(len(b)-start))
	return b
}
