package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/threadlog"
	"github.com/gyregraph/gyre/store"
)

// A Database keeps threads and items, as those of packages sqlite and postgres do.
type Database interface {
	checkpoint.Saver
	Store(...store.Option) *store.Store
}

// ErrNotFound means that no evaluation has the name.
var ErrNotFound = errors.New("no such evaluation")

// Evaluations are items of the database's store. A result quotes its thread, so it is the
// item that is deleted with that thread. An entry under the evaluation leads to it.
var reportsNamespace = []string{"gyre", "eval", "evaluations"}

func entriesNamespace(name string) []string { return []string{"gyre", "eval", "threads", name} }

// A storedReport has no results. Its key is its name.
type storedReport struct {
	Report
	// Settings is a digest of the run's settings, which may hold secrets.
	Settings string `json:"settings"`
}

// A storedResult has what a trial needs to go on. Its key is its thread's id.
type storedResult struct {
	Result
	// Index is the case's place in the dataset.
	Index int        `json:"index"`
	Calls []toolCall `json:"calls,omitempty"`
}

type toolCall struct {
	Tool string `json:"tool"`
	Task string `json:"task"`
}

// List returns the evaluations in a database, newest first and without their results.
func List(ctx context.Context, db Database) ([]Report, error) {
	items, err := db.Store().Search(ctx, store.Query{Prefix: reportsNamespace, Limit: math.MaxInt})
	if err != nil {
		return nil, err
	}
	reports := make([]Report, len(items))
	for i, item := range items {
		if err := item.Decode(&reports[i]); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(reports, func(a, b Report) int { return b.Started.Compare(a.Started) })
	return reports, nil
}

// Load returns an evaluation with the results that it has so far. A result is gone once its thread is deleted.
func Load(ctx context.Context, db Database, name string) (*Report, error) {
	stored, err := loadReport(ctx, db, name)
	if err != nil {
		return nil, err
	}
	results, err := loadResults(ctx, db, name)
	if err != nil {
		return nil, err
	}
	return stored.with(results), nil
}

func (r storedReport) with(results []storedResult) *Report {
	report := r.Report
	for _, result := range results {
		report.Results = append(report.Results, result.Result)
	}
	report.Summary = summarize(report.Results)
	return &report
}

func loadReport(ctx context.Context, db Database, name string) (report storedReport, err error) {
	item, err := db.Store().Get(ctx, reportsNamespace, name)
	if errors.Is(err, store.ErrNotFound) {
		return report, fmt.Errorf("%w: %q", ErrNotFound, name)
	}
	if err != nil {
		return report, err
	}
	err = item.Decode(&report)
	return report, err
}

// threadsOf returns the ids of an evaluation's threads.
func threadsOf(ctx context.Context, db Database, name string) ([]string, error) {
	entries, err := db.Store().Search(ctx, store.Query{Prefix: entriesNamespace(name), Limit: math.MaxInt})
	ids := make([]string, len(entries))
	for i, entry := range entries {
		ids[i] = entry.Key
	}
	return ids, err
}

func loadResults(ctx context.Context, db Database, name string) ([]storedResult, error) {
	threads, err := threadsOf(ctx, db, name)
	if err != nil {
		return nil, err
	}
	items := db.Store()
	results := make([]storedResult, 0, len(threads))
	for _, thread := range threads {
		item, err := items.Get(ctx, ledger.ItemNamespace, thread)
		if errors.Is(err, store.ErrNotFound) {
			continue
		}
		if err != nil {
			return nil, err
		}
		var result storedResult
		if err := item.Decode(&result); err != nil {
			return nil, err
		}
		results = append(results, result)
	}
	slices.SortFunc(results, func(a, b storedResult) int { return cmp.Compare(a.Index, b.Index) })
	return results, nil
}

// Delete removes an evaluation, its results and their threads.
func Delete(ctx context.Context, db Database, name string) error {
	return withLock(ctx, db, name, func(ctx context.Context) error {
		if _, err := loadReport(ctx, db, name); err != nil {
			return err
		}
		threads, err := threadsOf(ctx, db, name)
		if err != nil {
			return err
		}
		for _, thread := range threads {
			if err := discard(ctx, db, name, thread); err != nil {
				return err
			}
		}
		return db.Store().Delete(ctx, reportsNamespace, name)
	})
}

// discard removes a thread of an evaluation, with its result.
func discard(ctx context.Context, db Database, name, thread string) error {
	if err := threadlog.Delete(ctx, db, thread); err != nil {
		return fmt.Errorf("deleting thread %s: %w", thread, err)
	}
	// A database of another kind has not deleted the result.
	if err := db.Store().Delete(ctx, ledger.ItemNamespace, thread); err != nil {
		return err
	}
	return db.Store().Delete(ctx, entriesNamespace(name), thread)
}

// lockWait outlasts the claim of a process that was killed.
var lockWait = gyre.RetryPolicy{
	Attempts: 160,
	Backoff:  250 * time.Millisecond,
	Factor:   1,
	If:       func(err error) bool { return errors.Is(err, checkpoint.ErrBusy) },
}

// withLock calls fn while no other process works on the evaluation. The lock is the
// claim on a thread that stays empty, and fn's context ends if it is lost.
func withLock(ctx context.Context, db Database, name string, fn func(context.Context) error) error {
	var claim checkpoint.Claim
	err := lockWait.Do(ctx, func() (err error) {
		claim, err = db.Claim(ctx, "gyre/eval/"+name)
		return err
	})
	if errors.Is(err, checkpoint.ErrBusy) {
		return fmt.Errorf("another process is running the evaluation %q", name)
	}
	if err != nil {
		return err
	}
	locked, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	claim.OnLost(func() { cancel(checkpoint.ErrClaimLost) })
	err = fn(locked)
	return errors.Join(err, claim.Release(context.WithoutCancel(ctx), nil))
}
