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

// Evaluations are items of the database's store, where a server's API can read them.
// An Evaluation's key is its name, and a Result's key is the id of its case.
var evaluationsNamespace = []string{"gyre", "eval", "evaluations"}

func resultsNamespace(name string) []string { return []string{"gyre", "eval", "results", name} }

// List returns the evaluations in a database, newest first.
func List(ctx context.Context, db Database) ([]Evaluation, error) {
	all, err := readAll[Evaluation](ctx, db, evaluationsNamespace)
	slices.SortFunc(all, func(a, b Evaluation) int { return b.Started.Compare(a.Started) })
	return all, err
}

// Load returns an evaluation with the results that it has so far.
func Load(ctx context.Context, db Database, name string) (*Report, error) {
	item, err := db.Store().Get(ctx, evaluationsNamespace, name)
	if errors.Is(err, store.ErrNotFound) {
		return nil, fmt.Errorf("%w: %q", ErrNotFound, name)
	}
	if err != nil {
		return nil, err
	}
	report := &Report{}
	if err := item.Decode(&report.Evaluation); err != nil {
		return nil, err
	}
	report.Results, err = readAll[Result](ctx, db, resultsNamespace(name))
	if err != nil {
		return nil, err
	}
	slices.SortFunc(report.Results, func(a, b Result) int { return cmp.Compare(a.Index, b.Index) })
	report.Summary = summarize(report.Results)
	return report, nil
}

// Delete removes an evaluation, its results and their threads.
func Delete(ctx context.Context, db Database, name string) error {
	return withLock(ctx, db, name, func(ctx context.Context) error {
		report, err := Load(ctx, db, name)
		if err != nil {
			return err
		}
		for _, r := range report.Results {
			if err := discard(ctx, db, name, r); err != nil {
				return err
			}
		}
		return db.Store().Delete(ctx, evaluationsNamespace, name)
	})
}

// discard removes a result and its thread.
func discard(ctx context.Context, db Database, name string, r Result) error {
	if err := threadlog.Delete(ctx, db, r.Thread); err != nil {
		return fmt.Errorf("deleting the thread of case %q: %w", r.Case.ID, err)
	}
	return db.Store().Delete(ctx, resultsNamespace(name), r.Case.ID)
}

func readAll[T any](ctx context.Context, db Database, namespace []string) ([]T, error) {
	items, err := db.Store().Search(ctx, store.Query{Prefix: namespace, Limit: math.MaxInt})
	if err != nil {
		return nil, err
	}
	values := make([]T, len(items))
	for i, item := range items {
		if err := item.Decode(&values[i]); err != nil {
			return nil, err
		}
	}
	return values, nil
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
