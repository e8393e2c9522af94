package threadlog

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/gyregraph/gyre/checkpoint"
)

// This file lets what is stored beside a thread refer to the thread's blobs.

// A Part is a piece of a value: some bytes, or else a blob and the row that holds it.
type Part struct {
	Inline []byte
	Row    int64 // zero for inline bytes
	Hash   [sha256.Size]byte
}

// Blobs knows the blobs that some stored rows use. The zero Blobs knows none.
type Blobs struct{ index blobIndex }

// Add notes the blobs of a row.
func (b *Blobs) Add(row checkpoint.Row) {
	if e, err := decodeRow(row); err == nil {
		b.index.add(e.blobs)
	}
}

// Cut splits a value as a row would. The parts are inline, and the large ones have their hashes.
func Cut(value json.RawMessage) []Part {
	if len(value) < minBlob {
		return []Part{{Inline: value}}
	}
	var parts []Part
	for _, content := range split(value) {
		part := Part{Inline: content}
		if isBlob(content) {
			part.Hash = sha256.Sum256(content)
		}
		parts = append(parts, part)
	}
	return parts
}

// Refer replaces those parts from [Cut] that are known blobs.
func (b *Blobs) Refer(parts []Part) {
	for i, part := range parts {
		if row, known := b.index[part.Hash]; known {
			parts[i] = Part{Row: row, Hash: part.Hash}
		}
	}
}

// IsLarge reports whether a value could have blobs.
func IsLarge(value json.RawMessage) bool { return len(value) >= minBlob }

// A Joiner puts values together again, and keeps the blobs that it read last.
type Joiner struct{ scan scanner }

// NewJoiner returns a joiner for values that refer to a thread.
func NewJoiner(saver checkpoint.Saver, thread string) *Joiner {
	return &Joiner{scanner{saver: saver, thread: thread}}
}

// Join returns a value. If the thread no longer has one of its blobs there, as
// after a prune, the error is [checkpoint.ErrNotFound].
func (j *Joiner) Join(ctx context.Context, parts []Part) (json.RawMessage, error) {
	var needed []blob
	for _, part := range parts {
		if part.Row != 0 {
			needed = append(needed, blob{hash: part.Hash, row: part.Row})
		}
	}
	if err := j.load(ctx, needed); err != nil {
		return nil, err
	}
	contents := make([][]byte, len(parts))
	for i, part := range parts {
		contents[i] = part.Inline
		if part.Row != 0 {
			contents[i] = j.scan.cache.contents[part.Hash]
		}
	}
	return slices.Concat(contents...), nil
}

func (j *Joiner) load(ctx context.Context, needed []blob) error {
	j.scan.cache.makeRoom(needed)
	missing := map[blobHash]int64{}
	for _, b := range needed {
		if j.scan.cache.contents[b.hash] == nil {
			missing[b.hash] = b.row
		}
	}
	// A blob is known by its hash, so it is the same in every epoch.
	err := ErrRewritten
	for errors.Is(err, ErrRewritten) {
		j.scan.hasEpoch = false
		err = j.scan.fetchBlobs(ctx, missing)
	}
	if err == nil && len(missing) > 0 {
		return fmt.Errorf("a large value: %w", checkpoint.ErrNotFound)
	}
	return err
}
