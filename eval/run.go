package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/uid"
)

// Config says how to evaluate. Only Name is required.
type Config struct {
	// Name is what the evaluation is kept under. Give each variant of a graph its own.
	Name string
	// Scorers are by default [Exact] and [Tools].
	Scorers []Scorer
	// Settings are for [gyre.Setting], so that one graph can have several variants.
	Settings map[string]any
	// Parallel is how many cases run at once, by default 8.
	Parallel int
	// Timeout fails a case, or a scorer, that takes longer. The default is 10 minutes.
	Timeout time.Duration
	// Retry tries the failed cases and scores of an evaluation again. It also opens a
	// finished one, so that cases and scorers can be added to it.
	Retry bool
	// Prices turn the tokens that models used into money.
	Prices chat.Prices
	// Progress is called at the start and after each case, one call at a time, with the
	// numbers of cases that have ended. The first call counts those of earlier runs.
	Progress func(done, failed, paused int)
}

var (
	// ErrInvalid means that nothing ran, because the cases or the [Config] are at fault.
	ErrInvalid = errors.New("cannot evaluate")
	// ErrFinished means that an evaluation's name is taken. Its results are not given
	// out as new, since the graph may have changed since.
	ErrFinished = errors.New("a finished evaluation has this name")
)

// Run evaluates a graph on cases, and keeps the threads and results in db. If an
// unfinished evaluation has the name, Run goes on with it. A case that fails or pauses
// is a result like any other, so an error means that the evaluation is not finished.
func Run(ctx context.Context, db Database, graph gyre.Hostable, cases []Case, config Config) (*Report, error) {
	hosted, err := graph.JSON().With(gyre.WithSaver(db))
	if err != nil {
		return nil, err
	}
	r := &runner{db: db, target: newTarget(hosted), config: config.withDefaults(), ended: map[Status]int{}}
	if err := r.checkCases(cases); err != nil {
		return nil, err
	}
	if err := r.config.check(cases); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	err = withLock(ctx, db, config.Name, func(ctx context.Context) error {
		if err := r.open(ctx, cases); err != nil {
			return err
		}
		if err := r.runAll(ctx, cases); err != nil {
			return err
		}
		r.report.Summary = r.report.with(r.results).Summary
		r.report.Finished = time.Now().UTC()
		return r.saveReport(ctx)
	})
	if err != nil {
		return nil, err
	}
	return r.report.with(r.results), nil
}

func (c Config) withDefaults() Config {
	c.Parallel = cmp.Or(c.Parallel, 8)
	c.Timeout = cmp.Or(c.Timeout, 10*time.Minute)
	if len(c.Scorers) == 0 {
		c.Scorers = []Scorer{Exact(), Tools()}
	}
	return c
}

func (c Config) check(cases []Case) error {
	if c.Name == "" || len(c.Name) > maxIDBytes {
		return fmt.Errorf("the name must have 1 to %d bytes", maxIDBytes)
	}
	if c.Parallel < 0 || c.Timeout < 0 {
		return errors.New("neither the number of parallel cases nor the timeout may be negative")
	}
	named := map[string]bool{}
	anyApplies := false
	for _, s := range c.Scorers {
		if s.Name == "" || s.Score == nil || named[s.Name] {
			return fmt.Errorf("scorer %q needs a name of its own and a Score function", s.Name)
		}
		named[s.Name] = true
		anyApplies = anyApplies || slices.ContainsFunc(cases, s.applies)
	}
	if !anyApplies {
		return errors.New(`no scorer applies to any case: add a column "expected" or "tools", or a scorer that needs neither`)
	}
	return nil
}

// A runner is one call of Run. Each goroutine has one of the results to itself.
type runner struct {
	db      Database
	target  target
	config  Config
	report  storedReport
	results []storedResult

	mu    sync.Mutex // guards ended, and is held while that is reported
	ended map[Status]int
}

func (r *runner) checkCases(cases []Case) error {
	if len(cases) == 0 {
		return fmt.Errorf("%w: there are no cases", ErrInvalid)
	}
	var bad faults
	seen := make(map[string]bool, len(cases))
	for i, c := range cases {
		err := r.target.check(c)
		if err == nil && seen[c.ID] {
			err = errors.New("an earlier case has this id")
		}
		if err != nil {
			bad.add(fmt.Sprintf("case %d (%.200q)", i+1, c.ID), err)
		}
		seen[c.ID] = true
	}
	return bad.err()
}

// open starts the evaluation or takes it up again, with a result for each case.
func (r *runner) open(ctx context.Context, cases []Case) error {
	settings, err := codec.Marshal(r.config.Settings)
	if err != nil {
		return fmt.Errorf("%w: the settings: %w", ErrInvalid, err)
	}
	var fresh storedReport
	fresh.Report = Report{Name: r.config.Name, Graph: r.target.Name(), Started: time.Now().UTC()}
	if len(r.config.Settings) > 0 {
		fresh.Settings = uid.Named(canonical(settings))
	}
	r.report, err = loadReport(ctx, r.db, fresh.Name)
	switch {
	case errors.Is(err, ErrNotFound):
		r.report = fresh
	case err != nil:
		return err
	case !r.report.Finished.IsZero() && !r.config.Retry:
		return fmt.Errorf("%w: %q", ErrFinished, fresh.Name)
	case r.report.Graph != fresh.Graph || r.report.Settings != fresh.Settings:
		return fmt.Errorf("%w: %q began with another graph or other settings, so choose a new name", ErrInvalid, fresh.Name)
	}
	r.report.Cases = len(cases)
	r.report.Finished = time.Time{}
	if err := r.saveReport(ctx); err != nil {
		return err
	}
	return r.adopt(ctx, cases)
}

// adopt gives each case its stored result or a blank one. It discards the results
// of cases that have left the dataset, or whose input has changed.
func (r *runner) adopt(ctx context.Context, cases []Case) error {
	stored, err := loadResults(ctx, r.db, r.config.Name)
	if err != nil {
		return err
	}
	index := make(map[string]int, len(cases))
	r.results = make([]storedResult, len(cases))
	for i, c := range cases {
		index[c.ID] = i
		r.results[i] = storedResult{Result: Result{Case: c, Status: Running}, Index: i}
	}
	for _, result := range stored {
		i, ok := index[result.Case.ID]
		if ok && canonical(cases[i].Input) == canonical(result.Case.Input) {
			r.results[i] = result
		} else if err := discard(ctx, r.db, r.config.Name, result.Thread); err != nil {
			return err
		}
	}
	return nil
}

func (r *runner) saveReport(ctx context.Context) error {
	return r.db.Store().Put(ctx, reportsNamespace, r.config.Name, r.report)
}

// runAll brings every result up to date, and stops at the first that can't be stored.
func (r *runner) runAll(ctx context.Context, cases []Case) error {
	var pending []*trial
	for i, c := range cases {
		t := &trial{runner: r, result: &r.results[i]}
		if t.reconcile(c, i) {
			pending = append(pending, t)
		} else {
			r.ended[t.result.Status]++
		}
	}
	r.reportProgress()

	group, running := errgroup.WithContext(gyre.WithSettings(ctx, r.config.Settings))
	group.SetLimit(r.config.Parallel)
	for _, t := range pending {
		if running.Err() != nil {
			break
		}
		group.Go(func() error {
			if err := t.complete(running); err != nil {
				return err
			}
			r.mu.Lock()
			defer r.mu.Unlock()
			r.ended[t.result.Status]++
			r.reportProgress()
			return nil
		})
	}
	err := group.Wait()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (r *runner) reportProgress() {
	if r.config.Progress != nil {
		r.config.Progress(r.ended[Done], r.ended[Failed], r.ended[Paused])
	}
}
