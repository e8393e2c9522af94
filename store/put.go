package store

import (
	"context"
	"fmt"
	"time"
)

// A PutOption applies to one call of [Store.Put] or [Store.PutMany].
type PutOption func(*putSettings)

type putSettings struct {
	ttl     time.Duration
	fields  []string
	noIndex bool
}

// TTL makes the item expire after d. With zero it never does.
func TTL(d time.Duration) PutOption { return func(p *putSettings) { p.ttl = d } }

// An Entry is an item for [Store.PutMany] to store.
type Entry struct {
	Namespace []string
	Key       string
	Value     any
}

// Put stores value as JSON, replacing any item with that namespace and key.
func (s *Store) Put(ctx context.Context, namespace []string, key string, value any, options ...PutOption) error {
	return s.PutMany(ctx, []Entry{{namespace, key, value}}, options...)
}

// PutMany does what [Store.Put] would for each entry in turn, but embeds and
// writes them in batches. Nothing changes unless all are valid and embedded. If
// the database then fails, some may be stored, and the call can be repeated.
func (s *Store) PutMany(ctx context.Context, entries []Entry, options ...PutOption) error {
	settings := putSettings{ttl: s.ttl, fields: s.fields}
	for _, option := range options {
		option(&settings)
	}
	if settings.ttl < 0 {
		return invalid("the TTL %v is negative", settings.ttl)
	}
	records := make([]Record, len(entries))
	for i, entry := range entries {
		record, err := s.record(entry)
		if err != nil && len(entries) > 1 {
			return fmt.Errorf("entry %d: %w", i, err)
		}
		if err != nil {
			return err
		}
		records[i] = record
	}
	records = lastOfEach(records)
	if err := s.index(ctx, records, settings); err != nil {
		return err
	}
	if err := s.sweepIfDue(ctx); err != nil {
		return err
	}
	for i := range records {
		records[i].stamp(clock(), settings.ttl)
	}
	return s.write(ctx, records)
}

func (s *Store) record(entry Entry) (Record, error) {
	id, err := s.id(entry.Namespace, entry.Key)
	if err != nil {
		return Record{}, err
	}
	value, err := encode("value", entry.Value)
	if err != nil {
		return Record{}, err
	}
	if string(value) == "null" {
		return Record{}, invalid("the value is null; delete the item instead")
	}
	return Record{ID: id, Value: value}, nil
}

// lastOfEach drops the records that a later one replaces.
func lastOfEach(records []Record) []Record {
	last := make(map[ID]int, len(records))
	for i, r := range records {
		last[r.ID] = i
	}
	kept := records[:0]
	for i, r := range records {
		if last[r.ID] == i {
			kept = append(kept, r)
		}
	}
	return kept
}

func (r *Record) stamp(now time.Time, ttl time.Duration) {
	r.Created, r.Updated = now, now
	r.TTL = ttl
	if ttl > 0 {
		r.Expires = now.Add(ttl).Truncate(time.Microsecond)
	}
}

// The bounds on one write, so that others needn't wait long.
const (
	batchRecords = 100
	batchBytes   = 4 << 20
)

// batchEnd returns how many of the records go in the next write.
func batchEnd(records []Record) int {
	size := 0
	for i, r := range records {
		if i == batchRecords || size >= batchBytes {
			return i
		}
		size += len(r.Value) + 4*len(r.Parts)
	}
	return len(records)
}

func (s *Store) write(ctx context.Context, records []Record) error {
	if backend, ok := s.backend.(batchBackend); ok {
		for len(records) > 0 {
			end := batchEnd(records)
			if err := backend.PutMany(ctx, records[:end]); err != nil {
				return err
			}
			records = records[end:]
		}
		return nil
	}
	for _, r := range records {
		if err := s.backend.Put(ctx, r); err != nil {
			return err
		}
	}
	return nil
}
