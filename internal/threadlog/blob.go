package threadlog

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"runtime"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// A blob is a large part of a value: a long string, or the JSON between two of
// those. The first row that uses a blob holds it, compressed, and later rows
// refer to that one. So an attachment is stored once, whatever value it is in.
type blob struct {
	hash blobHash
	size int   // before compression
	row  int64 // that holds it
	// compressed is set in that row.
	compressed []byte
}

type blobHash [sha256.Size]byte

// The sizes of a blob. A smaller one would not be worth the query that a load
// may need for it. The upper bound is that of any one decompression.
const (
	minBlob = 4 << 10
	maxBlob = 1 << 20
)

// isBlob reports whether a part from [split] is stored as a blob.
func isBlob(part []byte) bool { return len(part) >= minBlob }

// split cuts a value around each of its long strings, and into parts of at most
// maxBlob. A string gives the same parts wherever it stands.
func split(value json.RawMessage) [][]byte {
	var parts [][]byte
	cut := 0 // where the last part ended
	for start, end := nextString(value, 0); start < end; start, end = nextString(value, end) {
		if end-start >= minBlob {
			parts = slices.AppendSeq(parts, slices.Chunk([]byte(value[cut:start]), maxBlob))
			parts = slices.AppendSeq(parts, slices.Chunk([]byte(value[start:end]), maxBlob))
			cut = end
		}
	}
	return slices.AppendSeq(parts, slices.Chunk([]byte(value[cut:]), maxBlob))
}

// nextString finds the next string in JSON, quotes included, from an offset
// that is not within one. It returns an empty range if there is none. A JSON
// decoder would check every byte on the way, at many times the cost.
func nextString(data []byte, from int) (start, end int) {
	opening := bytes.IndexByte(data[from:], '"')
	if opening < 0 {
		return 0, 0
	}
	start = from + opening
	for end = start + 1; ; {
		closing := bytes.IndexByte(data[end:], '"')
		if closing < 0 {
			return 0, 0
		}
		end += closing + 1
		if !endsInEscape(data[start : end-1]) {
			return start, end
		}
	}
}

// endsInEscape reports whether text ends in an odd number of backslashes.
func endsInEscape(text []byte) bool {
	odd := false
	for i := len(text) - 1; i >= 0 && text[i] == '\\'; i-- {
		odd = !odd
	}
	return odd
}

// The library keeps a few megabytes for each call that may run at once.
func zstdCalls() int { return min(runtime.GOMAXPROCS(0), 4) }

var compressor = sync.OnceValues(func() (*zstd.Encoder, error) {
	return zstd.NewWriter(nil,
		zstd.WithEncoderLevel(zstd.SpeedFastest),
		zstd.WithAllLitEntropyCompression(true), // base64 has no repeats, yet shrinks by a quarter
		zstd.WithEncoderCRC(false),              // the row has its own
		zstd.WithWindowSize(maxBlob),
		zstd.WithEncoderConcurrency(zstdCalls()),
	)
})

var decompressor = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil,
		zstd.WithDecoderMaxMemory(maxBlob),
		zstd.WithDecodeAllCapLimit(true),
		zstd.WithDecoderConcurrency(zstdCalls()),
	)
})

// decompress returns the content of a blob from the row that holds it. It
// writes no more than the blob's size, whatever the compressed bytes say.
func (b *blob) decompress() ([]byte, error) {
	zstd, err := decompressor()
	if err != nil {
		return nil, err
	}
	content, err := zstd.DecodeAll(b.compressed, make([]byte, 0, b.size))
	if err != nil {
		return nil, err
	}
	if len(content) != b.size {
		return nil, errors.New("a large value is shorter than it says")
	}
	return content, nil
}

// A blobIndex says which rows of a thread hold which blobs. It knows those that
// the rows since the last base use, and so all that are in the state.
type blobIndex map[blobHash]int64

func (x *blobIndex) add(blobs []blob) {
	for _, b := range blobs {
		if *x == nil {
			*x = blobIndex{}
		}
		(*x)[b.hash] = b.row
	}
}
