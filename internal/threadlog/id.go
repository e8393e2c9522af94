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

// The first half of an id holds the time in milliseconds, the UUID's version and
// the high bits of the row's number. The second holds the UUID's variant, the
// low bits of the number and random bits. So a thread's ids sort in row order.
const (
	uuidVersion = 7 << highSeqBits
	uuidVariant = 2 << (lowSeqBits + randomBits)

	highSeqBits = 12
	lowSeqBits  = 20
	randomBits  = 42
)

// NewID returns an id for the checkpoint in row seq.
func NewID(now time.Time, seq int64) ID {
	high := lowest(highSeqBits, uint64(seq)>>lowSeqBits)
	low := lowest(lowSeqBits, uint64(seq))
	random := lowest(randomBits, rand.Uint64())

	var id ID
	binary.BigEndian.PutUint64(id[:8], uint64(now.UnixMilli())<<16|uuidVersion|high)
	binary.BigEndian.PutUint64(id[8:], uuidVariant|low<<randomBits|random)
	return id
}

// Seq returns the number of the checkpoint's row.
func (id ID) Seq() int64 {
	high := lowest(highSeqBits, binary.BigEndian.Uint64(id[:8]))
	low := lowest(lowSeqBits, binary.BigEndian.Uint64(id[8:])>>randomBits)
	return int64(high<<lowSeqBits | low)
}

func lowest(bits int, n uint64) uint64 { return n & (1<<bits - 1) }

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
