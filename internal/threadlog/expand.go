package threadlog

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// placeholder stands for a value with blobs in a record that was not expanded.
var placeholder = json.RawMessage("null")

func (d *decoder) value() json.RawMessage {
	if d.format == 1 {
		return d.take(d.count())
	}
	head := d.count()
	if head&1 == inline {
		return d.take(head >> 1)
	}
	var parts [][]byte
	for n := head >> 1; n > 0 && d.err == nil; n-- {
		parts = append(parts, d.part())
	}
	switch {
	case d.contents == nil || d.err != nil:
		return placeholder
	case len(parts) == 1:
		return parts[0]
	default:
		return slices.Concat(parts...)
	}
}

func (d *decoder) part() []byte {
	head := d.count()
	if head&1 == inline {
		return d.take(head >> 1)
	}
	position := head >> 1
	d.blobsUsed = max(d.blobsUsed, position+1)
	if d.contents == nil {
		return nil
	}
	d.expanded += len(d.contents[position])
	if d.expanded > MaxRecord {
		d.fail(errTooLarge)
	}
	return d.contents[position]
}

// blobTable reads the blobs of the row numbered seq.
func (d *decoder) blobTable(seq int64) []blob {
	total := 0
	blobs := list(d, func(d *decoder) blob {
		b := blob{hash: blobHash(d.fixed(len(blobHash{}))), size: d.count(), row: d.number()}
		if b.row == seq {
			b.compressed = d.take(int(binary.BigEndian.Uint32(d.fixed(4))))
		}
		total += b.size
		if b.size > maxBlob || total > MaxRecord || b.row < 1 || b.row > seq {
			d.fail(errors.New("a large value has an impossible size or place"))
		}
		return b
	})
	if d.blobsUsed > len(blobs) {
		d.fail(errors.New("it uses a large value that it does not list"))
	}
	return blobs
}

// A blobCache keeps decompressed blobs for the records that follow, since most
// uses of a blob come soon after the first.
type blobCache struct {
	contents map[blobHash][]byte
	size     int
}

const blobCacheSize = 4 << 20

// makeRoom drops all but the needed blobs, if the cache is full.
func (c *blobCache) makeRoom(needed []blob) {
	if c.contents != nil && c.size <= blobCacheSize {
		return
	}
	old := c.contents
	*c = blobCache{contents: map[blobHash][]byte{}}
	for _, b := range needed {
		if content := old[b.hash]; content != nil {
			c.put(b.hash, content)
		}
	}
}

func (c *blobCache) put(hash blobHash, content []byte) {
	c.contents[hash] = content
	c.size += len(content)
}

// fill decompresses the missing blobs that a row holds, and takes them off the list.
func (c *blobCache) fill(holder entry, missing map[blobHash]int64) error {
	for _, b := range holder.blobs {
		if b.row != holder.Seq || missing[b.hash] != holder.Seq {
			continue
		}
		content, err := b.decompress()
		if err != nil {
			return damaged(holder.Seq, err)
		}
		c.put(b.hash, content)
		delete(missing, b.hash)
	}
	return nil
}

// expand returns an entry whose record has its blobs in place. It reads the
// earlier rows that hold some of them.
func (s *scanner) expand(ctx context.Context, e entry) (entry, error) {
	if len(e.blobs) == 0 {
		return e, nil
	}
	s.cache.makeRoom(e.blobs)
	missing := map[blobHash]int64{}
	for _, b := range e.blobs {
		if s.cache.contents[b.hash] == nil {
			missing[b.hash] = b.row
		}
	}
	if err := s.cache.fill(e, missing); err != nil {
		return entry{}, err
	}
	if err := s.fetchBlobs(ctx, missing); err != nil {
		return entry{}, err
	}
	for _, row := range missing {
		return entry{}, damaged(e.Seq, fmt.Errorf("a large value of it is missing from record %d%s", row, e.holding()))
	}
	contents := make([][]byte, len(e.blobs))
	for i, b := range e.blobs {
		contents[i] = s.cache.contents[b.hash]
	}
	return decodeWith(e.row, contents)
}

// maxGap is the most rows that are read in vain to save a query.
const maxGap = 16

// fetchBlobs caches the missing blobs that it finds, and takes them off the list.
func (s *scanner) fetchBlobs(ctx context.Context, missing map[blobHash]int64) error {
	holders := slices.Compact(slices.Sorted(maps.Values(missing)))
	for len(holders) > 0 {
		n := 1
		for n < len(holders) && holders[n]-holders[n-1] <= maxGap {
			n++
		}
		for row, err := range s.rowsBetween(ctx, holders[0], holders[n-1]) {
			if err != nil {
				return err
			}
			if _, holds := slices.BinarySearch(holders, row.Seq); !holds {
				continue
			}
			holder, err := decodeRow(row)
			if err != nil {
				return err
			}
			if err := s.cache.fill(holder, missing); err != nil {
				return err
			}
		}
		holders = holders[n:]
	}
	return nil
}
