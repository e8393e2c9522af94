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
	// Progress is called at the start and after each case, one call at a time.
	Progress func(Progress)
}

// Progress says how far an evaluation is.
type Progress struct {
	// Ended counts the cases that have a result, of Total. Earlier of them had it before this run.
	Ended, Earlier, Total int
	Failed, Paused        int
}

var (
	// ErrConfig means that a [Config] is wrong, or is not the one that the evaluation began with.
	ErrConfig = errors.New("bad evaluation")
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
	r := &runner{db: db, target: newTarget(hosted), config: config.withDefaults()}
	if err := r.checkCases(cases); err != nil {
		return nil, err
	}
	if err := r.config.check(cases); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrConfig, err)
	}
	err = withLock(ctx, db, config.Name, func(ctx context.Context) error {
		if err := r.open(ctx, cases); err != nil {
			return err
		}
		if err := r.runAll(ctx, cases); err != nil {
			return err
		}
		r.report.Summary = summarize(r.report.Results)
		r.report.Finished = time.Now().UTC()
		return r.saveEvaluation(ctx)
	})
	if err != nil {
		return nil, err
	}
	return r.report, nil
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
	for _, s := range c.Scorers {
		if s.Name == "" || s.Score == nil || named[s.Name] {
			return fmt.Errorf("scorer %q needs a name of its own and a Score function", s.Name)
		}
		named[s.Name] = true
	}
	if len(c.ScorersFor(cases)) == 0 {
		return errors.New(`no scorer applies to any case: add a column "expected" or "tools", or a scorer that needs neither`)
	}
	return nil
}

// ScorersFor returns the names of the scorers that apply to some of the cases.
func (c Config) ScorersFor(cases []Case) []string {
	var names []string
	for _, s := range c.withDefaults().Scorers {
		if slices.ContainsFunc(cases, s.applies) {
			names = append(names, s.Name)
		}
	}
	return names
}

// A runner is one call of Run. Each goroutine has one of the report's results to itself.
type runner struct {
	db     Database
	target target
	config Config
	report *Report

	mu       sync.Mutex // guards progress, and is held while it is reported
	progress Progress
}

func (r *runner) checkCases(cases []Case) error {
	if len(cases) == 0 {
		return fmt.Errorf("%w: there are no cases", ErrDataset)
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
		return fmt.Errorf("%w: the settings: %w", ErrConfig, err)
	}
	fresh := Evaluation{Name: r.config.Name, Graph: r.target.Name(), Started: time.Now().UTC()}
	if len(r.config.Settings) > 0 {
		fresh.Settings = uid.Named(canonical(settings))
	}
	stored, err := Load(ctx, r.db, fresh.Name)
	switch {
	case errors.Is(err, ErrNotFound):
		stored = &Report{Evaluation: fresh}
	case err != nil:
		return err
	case !stored.Finished.IsZero() && !r.config.Retry:
		return fmt.Errorf("%w: %q", ErrFinished, fresh.Name)
	case stored.Graph != fresh.Graph || stored.Settings != fresh.Settings:
		return fmt.Errorf("%w: %q began with another graph or other settings, so choose a new name", ErrConfig, fresh.Name)
	}
	r.report = &Report{Evaluation: stored.Evaluation}
	r.report.Cases = len(cases)
	r.report.Finished = time.Time{}
	if err := r.saveEvaluation(ctx); err != nil {
		return err
	}
	return r.adopt(ctx, cases, stored.Results)
}

// adopt gives each case its stored result or a blank one. It discards the results
// of cases that have left the dataset, or whose input has changed.
func (r *runner) adopt(ctx context.Context, cases []Case, stored []Result) error {
	index := make(map[string]int, len(cases))
	r.report.Results = make([]Result, len(cases))
	for i, c := range cases {
		index[c.ID] = i
		r.report.Results[i] = Result{Case: c, Index: i, Status: Running}
	}
	for _, result := range stored {
		i, ok := index[result.Case.ID]
		if ok && canonical(cases[i].Input) == canonical(result.Case.Input) {
			r.report.Results[i] = result
		} else if err := discard(ctx, r.db, r.config.Name, result); err != nil {
			return err
		}
	}
	return nil
}

func (r *runner) saveEvaluation(ctx context.Context) error {
	return r.db.Store().Put(ctx, evaluationsNamespace, r.config.Name, r.report.Evaluation)
}

// runAll brings every result up to date, and stops at the first that can't be stored.
func (r *runner) runAll(ctx context.Context, cases []Case) error {
	var pending []*trial
	r.progress.Total = len(cases)
	for i, c := range cases {
		t := &trial{runner: r, result: &r.report.Results[i]}
		if t.reconcile(c, i) {
			pending = append(pending, t)
		} else {
			r.progress.Earlier++
			r.progress.count(t.result.Status)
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
			r.progress.count(t.result.Status)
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
		r.config.Progress(r.progress)
	}
}

func (p *Progress) count(status Status) {
	p.Ended++
	switch status {
	case Failed:
		p.Failed++
	case Paused:
		p.Paused++
	}
}
