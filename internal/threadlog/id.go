package threadlog

import (
	"encoding/binary"
	"math/rand/v2"
	"time"

	"github.com/google/uuid"
)

// An ID names a checkpoint. It is a version 7 UUID that holds the number of
// its row, so finding it needs no index.
type ID [16]byte

const randomBits = 42

// NewID returns an id for the checkpoint in row seq.
func NewID(now time.Time, seq int64) ID {
	var id ID
	binary.BigEndian.PutUint64(id[:8], uint64(now.UnixMilli())<<16|7<<12|uint64(seq)>>20&0xfff)
	binary.BigEndian.PutUint64(id[8:], 2<<62|uint64(seq)&0xfffff<<randomBits|rand.Uint64()>>(64-randomBits))
	return id
}

// seq returns the number of the checkpoint's row.
func (id ID) seq() int64 {
	return int64(binary.BigEndian.Uint64(id[:8])&0xfff<<20 | binary.BigEndian.Uint64(id[8:])>>randomBits&0xfffff)
}

// IsZero reports whether the id names no checkpoint.
func (id ID) IsZero() bool { return id == ID{} }

// String returns the UUID, or nothing for the zero id.
func (id ID) String() string {
	if id.IsZero() {
		return ""
	}
	return uuid.UUID(id).String()
}

// MarshalText implements [encoding.TextMarshaler].
func (id ID) MarshalText() ([]byte, error) { return uuid.UUID(id).MarshalText() }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (id *ID) UnmarshalText(text []byte) error { return (*uuid.UUID)(id).UnmarshalText(text) }
