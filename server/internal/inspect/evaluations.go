package inspect

import (
	"context"
	"errors"
	"slices"

	"github.com/gyregraph/gyre/eval"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/runs"
)

// Evaluations lists those in the database, newest first.
func (in *Inspector) Evaluations(ctx context.Context, c *runs.Client) ([]eval.Report, error) {
	if err := c.CheckDeveloper("reading evaluations"); err != nil {
		return nil, err
	}
	return eval.List(ctx, in.Reports)
}

// Results is a page of an evaluation's cases. With a base it has the cases
// that changed, and without one all, those that fell short first.
type Results struct {
	// Comparison is set if there is a base. Its changes are the Cases.
	Comparison *eval.Comparison `json:"comparison,omitzero"`
	Cases      []CaseResults    `json:"cases"`
	Total      int              `json:"total"`
}

// CaseResults is what became of one case.
type CaseResults struct {
	Base      *eval.Result `json:"base,omitzero"`
	Candidate eval.Result  `json:"candidate"`
}

// Results reads an evaluation and, unless base is empty, compares it with that one.
func (in *Inspector) Results(ctx context.Context, c *runs.Client, name, base string, page ledger.Page) (Results, error) {
	candidate, err := in.report(ctx, c, name)
	if err != nil {
		return Results{}, err
	}
	out := Results{Cases: []CaseResults{}}
	if base == "" {
		slices.SortStableFunc(candidate.Results, func(a, b eval.Result) int { return rank(a) - rank(b) })
		for _, r := range pageOf(candidate.Results, page) {
			out.Cases = append(out.Cases, CaseResults{Candidate: r})
		}
		out.Total = len(candidate.Results)
		return out, nil
	}
	before, err := in.report(ctx, c, base)
	if err != nil {
		return Results{}, err
	}
	out.Comparison, err = eval.Compare(before, candidate)
	if err != nil {
		return Results{}, fault.Conflict("%v", err)
	}
	for _, change := range pageOf(out.Comparison.Changed, page) {
		out.Cases = append(out.Cases, CaseResults{&change.Base, change.Candidate})
	}
	out.Total = len(out.Comparison.Changed)
	out.Comparison.Changed = nil
	return out, nil
}

func (in *Inspector) report(ctx context.Context, c *runs.Client, name string) (*eval.Report, error) {
	if err := c.CheckDeveloper("reading evaluations"); err != nil {
		return nil, err
	}
	report, err := eval.Load(ctx, in.Reports, name)
	if errors.Is(err, eval.ErrNotFound) {
		return nil, fault.NotFound("evaluation", name)
	}
	return report, err
}

// rank is 1 for a result that is all it should be, and otherwise 0.
func rank(r eval.Result) int {
	for _, score := range r.Scores {
		if score.Value < 1 {
			return 0
		}
	}
	if r.Status != eval.Done {
		return 0
	}
	return 1
}

func pageOf[T any](all []T, page ledger.Page) []T {
	rest := all[min(page.Offset, len(all)):]
	return rest[:min(page.Limit, len(rest))]
}
