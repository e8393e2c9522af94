package events

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/threadlog"
	"github.com/gyregraph/gyre/server/internal/rawjson"
)

// A stored batch is a series of sections, each a tag, a length and that many bytes.
const (
	// The entry as JSON, without its value.
	tagEntry = 'e'
	// The parts of the next entry's value, in order: bytes, or a row's number and a blob's hash.
	tagInline = 'i'
	tagBlob   = 'b'
	// A token that differs from the entry before only in its time and text: the
	// milliseconds since that one, and the text.
	tagToken = 't'
	// More sections, compressed with Zstandard.
	tagCompressed = 'z'
)

// minCompressed is the size from which a batch is worth compressing.
const minCompressed = 4 << 10

// maxBatch bounds a batch once it is decompressed. The databases hold no larger value.
const maxBatch = 1 << 30

var compressor = sync.OnceValues(func() (*zstd.Encoder, error) {
	return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(256<<10), zstd.WithEncoderConcurrency(1))
})

var decompressor = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxBatch))
})

// A storedEntry is an entry's JSON.
type storedEntry struct {
	Entry
	Pointer *pointer `json:"state,omitzero"`
}

// encodeBatch encodes consecutive entries. It has refer replace the parts of large values that the thread has.
func encodeBatch(entries []*Entry, refer func([]threadlog.Part)) ([]byte, error) {
	var data []byte
	for i, e := range entries {
		if i > 0 && continues(entries[i-1], e) {
			var delay [binary.MaxVarintLen64]byte
			data = appendSection(data, tagToken, binary.AppendVarint(delay[:0], e.Time-entries[i-1].Time), []byte(e.Token.Text))
			continue
		}
		var err error
		data, err = appendEntry(data, e, refer)
		if err != nil {
			return nil, err
		}
	}
	if len(data) < minCompressed {
		return data, nil
	}
	zstd, err := compressor()
	if err != nil {
		return nil, err
	}
	return appendSection(nil, tagCompressed, zstd.EncodeAll(data, nil)), nil
}

// continues reports whether an entry is the next token of the same block as the one before.
func continues(before, e *Entry) bool {
	if before.Token == nil || e.Token == nil || before.Token.Call != nil || e.Token.Call != nil {
		return false
	}
	block := *before.Token
	block.Text = e.Token.Text
	return block == *e.Token && before.Task == e.Task && slices.Equal(before.Namespace, e.Namespace)
}

func appendEntry(data []byte, e *Entry, refer func([]threadlog.Part)) ([]byte, error) {
	stored := storedEntry{Entry: *e}
	stored.Data = nil
	value := e.Data
	if e.Result != nil {
		stored.Result = new(*e.Result)
		stored.Result.Output = nil
		value = e.Result.Output
	}
	if e.State != nil {
		stored.Pointer = &e.State.pointer
	}
	for _, part := range cutValue(e.Kind, value, refer) {
		if part.Row == 0 {
			data = appendSection(data, tagInline, part.Inline)
		} else {
			data = appendSection(data, tagBlob, binary.AppendVarint(nil, part.Row), part.Hash[:])
		}
	}
	head, err := codec.Marshal(&stored)
	return appendSection(data, tagEntry, head), err
}

// cutValue returns the parts in which an entry's value is stored.
func cutValue(kind Kind, value json.RawMessage, refer func([]threadlog.Part)) []threadlog.Part {
	if len(value) == 0 {
		return nil
	}
	if !threadlog.IsLarge(value) {
		return threadlog.Cut(value)
	}
	var parts []threadlog.Part
	cut := 0
	// The thread has each field of a task's writes as a value of its own.
	if kind == Update || kind == TaskEnd {
		for start, end := range rawjson.MemberSpans(value) {
			parts = append(parts, threadlog.Part{Inline: value[cut:start]})
			parts = append(parts, threadlog.Cut(value[start:end])...)
			cut = end
		}
	}
	parts = append(parts, threadlog.Cut(value[cut:])...)
	refer(parts)
	return parts
}

func appendSection(data []byte, tag byte, contents ...[]byte) []byte {
	size := 0
	for _, content := range contents {
		size += len(content)
	}
	data = append(data, tag)
	data = binary.AppendUvarint(data, uint64(size))
	for _, content := range contents {
		data = append(data, content...)
	}
	return data
}

var errDamaged = errors.New("it is damaged")

// A batchDecoder passes each entry of a batch to visit, with the parts of its value.
type batchDecoder struct {
	visit func(e *storedEntry, value []threadlog.Part) error

	previous storedEntry // its Seq and Run are set from the start
	value    []threadlog.Part
}

func decodeBatch(batch ledger.Batch, visit func(*storedEntry, []threadlog.Part) error) error {
	d := batchDecoder{visit: visit}
	d.previous.Seq = batch.First - 1
	d.previous.Run = batch.Run
	err := d.sections(batch.Data, true)
	if errors.Is(err, errDamaged) {
		return fmt.Errorf("event %d of thread %s: %w", d.previous.Seq+1, batch.Thread, err)
	}
	return err
}

func (d *batchDecoder) sections(data []byte, mayBeCompressed bool) error {
	for len(data) > 0 {
		tag := data[0]
		size, n := binary.Uvarint(data[1:])
		if n <= 0 || size > uint64(len(data)-1-n) || tag == tagCompressed && !mayBeCompressed {
			return errDamaged
		}
		data = data[1+n:]
		if err := d.section(tag, data[:size]); err != nil {
			return err
		}
		data = data[size:]
	}
	return nil
}

func (d *batchDecoder) section(tag byte, content []byte) error {
	switch tag {
	case tagInline:
		d.value = append(d.value, threadlog.Part{Inline: content})
		return nil
	case tagBlob:
		return d.blob(content)
	case tagEntry:
		var e storedEntry
		if err := codec.Unmarshal(content, &e); err != nil {
			return fmt.Errorf("%w: %w", errDamaged, err)
		}
		return d.deliver(e)
	case tagToken:
		return d.token(content)
	case tagCompressed:
		zstd, err := decompressor()
		if err != nil {
			return err
		}
		data, err := zstd.DecodeAll(content, nil)
		if err != nil {
			return fmt.Errorf("%w: %w", errDamaged, err)
		}
		return d.sections(data, false)
	}
	return errDamaged
}

func (d *batchDecoder) blob(content []byte) error {
	var part threadlog.Part
	row, n := binary.Varint(content)
	if n <= 0 || row < 1 || len(content[n:]) != len(part.Hash) {
		return errDamaged
	}
	part.Row = row
	copy(part.Hash[:], content[n:])
	d.value = append(d.value, part)
	return nil
}

func (d *batchDecoder) token(content []byte) error {
	delay, n := binary.Varint(content)
	if n <= 0 || d.previous.Token == nil {
		return errDamaged
	}
	e := d.previous
	e.Time += delay
	e.Token = new(*e.Token)
	e.Token.Text = string(content[n:])
	return d.deliver(e)
}

func (d *batchDecoder) deliver(e storedEntry) error {
	e.Seq = d.previous.Seq + 1
	e.Run = d.previous.Run
	d.previous = e
	value := d.value
	d.value = nil
	return d.visit(&e, value)
}
