package store

import (
	"context"
	"time"
)

// A Backend keeps the records of a [Store], which does all checking, filtering
// and ranking. It is safe for concurrent use, and must pass the suite in
// package storetest. It treats a record that has expired by now as absent.
//
// It may also have a method PutMany(ctx, []Record) error, which [Store.PutMany]
// then uses. That does what Put would for each record, and no two have the same ID.
type Backend interface {
	// Put adds or replaces a record. One that has not expired by r.Updated keeps its Created time.
	Put(ctx context.Context, r Record) error
	// Get returns a record, which may lack its vector.
	Get(ctx context.Context, id ID, now time.Time) (r Record, found bool, err error)
	// Delete removes a record.
	Delete(ctx context.Context, id ID) error
	// Clear removes the records whose namespace starts with prefix.
	Clear(ctx context.Context, prefix string) error
	// Scan visits the records that scan selects, once each and in any order.
	// The visitor neither changes nor keeps a record's slices.
	Scan(ctx context.Context, scan Scan, now time.Time, visit func(Record) error) error
	// Namespaces visits the namespaces that start with prefix and have a
	// record, once each and in bytewise order, until visit returns false.
	Namespaces(ctx context.Context, prefix string, now time.Time, visit func(string) bool) error
	// Refresh makes those of the records that have a TTL expire that long after now.
	Refresh(ctx context.Context, ids []ID, now time.Time) error
	// Sweep erases up to limit expired records, and returns their number.
	Sweep(ctx context.Context, now time.Time, limit int) (int, error)
}

// A batchBackend can also put many records in one write.
type batchBackend interface {
	PutMany(ctx context.Context, records []Record) error
}

// An ID names a record. Both parts are UTF-8, and may hold NUL.
type ID struct {
	// Namespace is encoded so that a parent's bytes are a prefix of its children's.
	Namespace string
	Key       string
}

// A Record is an item as a [Backend] sees it. Times are whole microseconds.
type Record struct {
	ID
	Value                     []byte
	Created, Updated, Expires time.Time
	TTL                       time.Duration // only put, never read back
	// Vector has length 1, or is nil.
	Vector []float32
	// Parts is set if the text was too long to embed whole. It has the vector of
	// each part, one after another, and Vector is their mean. Only a scan with
	// [Scan.Near] need read it back.
	Parts []float32
	// Embedder names the model that made the vector. Only a scan with
	// [Scan.Near] need read it back.
	Embedder string
	// Score is the highest dot product of [Scan.Near] with the vector or with one
	// of the parts. A scan that works it out leaves Vector nil.
	Score float64
}

// A Scan selects records. A [Backend] may ignore Contains and Limit, which only save time.
type Scan struct {
	// Prefix is what the namespace starts with.
	Prefix string
	// Near, if set, selects records that have a vector.
	Near []float32
	// Embedder names the model that made Near. Records of any other need no
	// Score and count as the best, so that the store hears of them.
	Embedder string
	// Contains lists byte strings, all of which are in every value of interest.
	Contains []string
	// Limit, if set, says that only so many of the best records are of interest:
	// by descending Score if Near is set, and otherwise by descending Updated
	// time; then by namespace and key.
	Limit int
}
