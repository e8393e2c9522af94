package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/eval"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/store"
)

type evalFlags struct {
	graph, name, baseline string
	settings, minimums    []string
	parallel              int
	timeout               time.Duration
	retry, json, quiet    bool
}

func (p Program) evalCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "eval DATASET",
		Short: "Score a graph on a dataset, and compare variants",
		Long: `Run a graph on each case of a dataset, and score what it answers.

The dataset is CSV or JSON Lines, with the columns id, input, expected and tools.
Each case runs on a thread of its own. If the evaluation is stopped or killed,
the same command goes on with it.

Exit codes: 0 passed, 1 a score is below --min (or without --min, a case failed
or paused or a scorer failed), 2 bad arguments or dataset, 130 interrupted.`,
		Example: `  $0 eval cases.csv --name before
  $0 eval cases.csv --name after --set prompt=short --baseline before
  $0 eval cases.jsonl --min exact=0.9`,
		Args: cobra.ExactArgs(1),
	}
	var f evalFlags
	p.graphFlag(cmd, &f.graph)
	databaseFlag(cmd.PersistentFlags())
	flags := cmd.Flags()
	flags.StringVar(&f.name, "name", "", "the `NAME` to keep the evaluation under (default one made of the dataset and the program)")
	flags.StringVar(&f.baseline, "baseline", "", "compare with the evaluation that has this `NAME`")
	flags.StringArrayVar(&f.settings, "set", nil, "a setting for gyre.Setting, as `NAME=VALUE` with text or JSON; may be repeated")
	flags.StringArrayVar(&f.minimums, "min", nil, "the least mean `SCORE` of every scorer, or SCORER=SCORE for one; may be repeated")
	flags.IntVarP(&f.parallel, "parallel", "p", 0, "run `N` cases at once (default 8)")
	flags.DurationVar(&f.timeout, "timeout", 0, "fail a case that takes longer (default 10m)")
	flags.BoolVar(&f.retry, "retry", false, "with --name: try failed cases and scores again, and run new ones")
	flags.BoolVar(&f.json, "json", false, "print the report, with every result, as JSON")
	flags.BoolVarP(&f.quiet, "quiet", "q", false, "show no progress")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		job, err := p.prepareEval(cmd.Context(), f, args[0])
		if err != nil {
			return err
		}
		db, err := openDatabase(cmd, []gyre.Hostable{job.graph}, true)
		if err != nil {
			return err
		}
		defer func() { err = cmp.Or(err, db.close()) }()
		return db.withEvaluations(func(db eval.Database) error { return job.run(cmd, db) })
	}
	cmd.AddCommand(p.evalListCommand(), p.evalShowCommand(), p.evalCompareCommand(), p.evalDeleteCommand())
	return cmd
}

// withEvaluations calls fn with the database, and marks the user's mistakes as such.
func (db database) withEvaluations(fn func(eval.Database) error) error {
	keeper, ok := db.Saver.(eval.Database)
	if !ok {
		return usagef("the graph's saver can't keep evaluations: name a database with --db")
	}
	err := fn(keeper)
	if errors.Is(err, eval.ErrInvalid) || errors.Is(err, eval.ErrNotFound) {
		return usageError{err}
	}
	return err
}

// An evalJob is an evaluation whose arguments and dataset have been checked.
type evalJob struct {
	flags    evalFlags
	dataset  string
	graph    *graph
	cases    []eval.Case
	config   eval.Config
	minimums map[string]float64 // by scorer
}

func (p Program) prepareEval(ctx context.Context, f evalFlags, dataset string) (*evalJob, error) {
	if f.retry && f.name == "" {
		return nil, usagef("--retry needs --name")
	}
	settings, err := parseSettings(f.settings)
	if err != nil {
		return nil, err
	}
	job := &evalJob{flags: f, dataset: dataset, config: p.Eval}
	job.config.Settings = map[string]any{}
	maps.Copy(job.config.Settings, p.Eval.Settings)
	maps.Copy(job.config.Settings, settings)
	job.config.Name = f.name
	job.config.Retry = f.retry
	job.config.Parallel = cmp.Or(f.parallel, p.Eval.Parallel)
	job.config.Timeout = cmp.Or(f.timeout, p.Eval.Timeout)
	if len(job.config.Scorers) == 0 {
		job.config.Scorers = []eval.Scorer{eval.Exact(), eval.Tools()}
	}

	job.graph, err = p.loadOne(ctx, f.graph)
	if err != nil {
		return nil, err
	}
	job.cases, err = readCases(dataset, job.graph)
	if err != nil {
		return nil, usageError{err}
	}
	job.minimums, err = parseMinimums(f.minimums, job.scorers())
	return job, err
}

func readCases(path string, g *graph) ([]eval.Case, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	cases, err := eval.Read(file, g)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return cases, nil
}

// scorers names those that apply to some of the cases.
func (j *evalJob) scorers() (names []string) {
	for _, scorer := range j.config.Scorers {
		if scorer.Applies == nil || slices.ContainsFunc(j.cases, scorer.Applies) {
			names = append(names, scorer.Name)
		}
	}
	return names
}

// parseMinimums returns the least mean that each scorer must reach. One that is named overrides one for all.
func parseMinimums(flags, scorers []string) (map[string]float64, error) {
	general := map[string]float64{}
	named := map[string]float64{}
	for _, flag := range flags {
		scorer, text, isNamed := strings.Cut(flag, "=")
		if !isNamed {
			text = flag
		}
		least, err := strconv.ParseFloat(text, 64)
		if inRange := least >= 0 && least <= 1; err != nil || !inRange {
			return nil, usagef("--min takes a score from 0 to 1, as in 0.9 or exact=0.9, and not %q", flag)
		}
		switch {
		case !isNamed:
			for _, scorer := range scorers {
				general[scorer] = least
			}
		case slices.Contains(scorers, scorer):
			named[scorer] = least
		default:
			return nil, usagef("--min: no scorer %q applies to these cases; those that do are: %s", scorer, strings.Join(scorers, ", "))
		}
	}
	maps.Copy(general, named)
	return general, nil
}

func (j *evalJob) run(cmd *cobra.Command, db eval.Database) error {
	ctx, stop := untilSignal(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var baseline *eval.Report
	var err error
	if j.flags.baseline != "" { // before anything is paid for
		baseline, err = eval.Load(ctx, db, j.flags.baseline)
		if err != nil {
			return err
		}
	}
	report, err := j.evaluate(ctx, db, newConsole(cmd.ErrOrStderr()))
	if err != nil {
		return err
	}
	var comparison *eval.Comparison
	var compareErr error
	if baseline != nil {
		comparison, compareErr = eval.Compare(baseline, report)
	}
	if j.flags.json {
		err = printJSON(cmd.OutOrStdout(), struct {
			*eval.Report
			Comparison *eval.Comparison `json:"comparison,omitempty"`
		}{report, comparison}, true)
	} else {
		out := newConsole(cmd.OutOrStdout())
		showReport(out, report, casesShown)
		if comparison != nil {
			out.line(plain, "")
			showComparison(out, baseline.Name, report.Name, comparison, casesShown)
		}
		err = out.err
	}
	return errors.Join(err, compareErr, j.verdict(report.Summary))
}

func (j *evalJob) evaluate(ctx context.Context, db eval.Database, log *console) (*eval.Report, error) {
	if j.config.Name == "" {
		name, err := j.defaultName(ctx, db)
		if err != nil {
			return nil, err
		}
		j.config.Name = name
	}
	if !j.flags.quiet {
		log.line(dim, "Evaluation %s", j.config.Name)
		bar := newProgressBar(log, len(j.cases))
		defer bar.close()
		j.config.Progress = bar.show
	}
	if _, hasStore := store.FromContext(ctx); !hasStore {
		ctx = store.NewContext(ctx, db.Store())
	}
	report, err := eval.Run(ctx, db, j.graph, j.cases, j.config)
	switch {
	case errors.Is(err, eval.ErrFinished):
		return nil, usagef("%w; choose another --name, or add --retry to run only what failed or is new", err)
	case err != nil && ctx.Err() != nil:
		return nil, fmt.Errorf("%w: the same command goes on from here", errInterrupted)
	}
	return report, err
}

// defaultName lets the same command go on with an unfinished evaluation. A rebuilt
// program or other settings give another name, so that two variants are never mixed.
func (j *evalJob) defaultName(ctx context.Context, db eval.Database) (string, error) {
	variant, err := j.digest()
	if err != nil {
		return "", fmt.Errorf("%w (--name gives the evaluation a name)", err)
	}
	evaluations, err := eval.List(ctx, db)
	if err != nil {
		return "", err
	}
	finished := map[string]bool{}
	for _, e := range evaluations {
		finished[e.Name] = !e.Finished.IsZero()
	}
	file := filepath.Base(j.dataset)
	stem := fmt.Sprintf("%.40s-%x", strings.TrimSuffix(file, filepath.Ext(file)), variant[:4])
	name := stem
	for n := 2; finished[name]; n++ {
		name = fmt.Sprintf("%s-%d", stem, n)
	}
	return name, nil
}

// digest sums up the running program, the graph's name and the settings.
func (j *evalJob) digest() ([]byte, error) {
	choices, err := codec.Marshal([]any{j.graph.Name(), j.config.Settings})
	if err != nil {
		return nil, err
	}
	path, err := os.Executable()
	if err != nil {
		return nil, err
	}
	program, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer program.Close()
	hash := sha256.New()
	hash.Write(choices)
	_, err = io.Copy(hash, program)
	return hash.Sum(nil), err
}

// verdict says why the evaluation does not pass, or returns nil.
func (j *evalJob) verdict(s eval.Summary) error {
	const rounding = 1e-9 // a mean of ten scores of 0.1 must reach 0.1
	var reasons []error
	for _, scorer := range slices.Sorted(maps.Keys(s.Scores)) {
		mean := s.Scores[scorer]
		if least := j.minimums[scorer]; mean.Value+rounding < least {
			reasons = append(reasons, fmt.Errorf("%s is %.4g, below the minimum of %v", scorer, mean.Value, least))
		}
		if len(j.minimums) == 0 && mean.Failed > 0 {
			reasons = append(reasons, fmt.Errorf("the scorer %s failed on %d of the cases", scorer, mean.Failed))
		}
	}
	if unfinished := s.Failed + s.Paused; len(j.minimums) == 0 && unfinished > 0 {
		reasons = append(reasons, fmt.Errorf("%d of the cases failed or paused", unfinished))
	}
	return errors.Join(reasons...)
}
