package eval

import (
	"fmt"
	"maps"
	"math"
	"slices"
)

// A Comparison sets two evaluations side by side, on the cases that both have run.
type Comparison struct {
	// Base and Candidate add up those cases alone.
	Base      Summary `json:"base"`
	Candidate Summary `json:"candidate"`
	// Unpaired counts the other cases of either evaluation.
	Unpaired int `json:"unpaired"`
	// Differences has an entry for each scorer that both used, by its name.
	Differences map[string]Difference `json:"differences"`
	// Changed lists the cases whose status or scores differ.
	Changed []Change `json:"changed"`
}

// A Difference is how much a scorer's mean rose from the base to the candidate.
type Difference struct {
	// Base and Candidate are the means over the Cases that both have a score for.
	Base      float64 `json:"base"`
	Candidate float64 `json:"candidate"`
	Cases     int     `json:"cases"`
	// Value is the candidate's mean less the base's.
	Value float64 `json:"value"`
	// Low and High bound its 95% confidence interval. If 0 is between them, the
	// difference may be chance.
	Low  float64 `json:"low"`
	High float64 `json:"high"`
}

// A Change is one case in both evaluations.
type Change struct {
	Base      Result `json:"base"`
	Candidate Result `json:"candidate"`
}

// Compare pairs the cases that have the same id, input and expectations in two
// evaluations. It fails if there are none.
func Compare(base, candidate *Report) (*Comparison, error) {
	before, after := pair(base.Results, candidate.Results)
	if len(before) == 0 {
		return nil, fmt.Errorf("%q and %q have no case in common", base.Name, candidate.Name)
	}
	c := &Comparison{
		Base:        summarize(before),
		Candidate:   summarize(after),
		Unpaired:    base.Cases + candidate.Cases - 2*len(before),
		Differences: map[string]Difference{},
	}
	for scorer := range c.Base.Scores {
		if d := difference(scorer, before, after); d.Cases > 0 {
			c.Differences[scorer] = d
		}
	}
	for i := range before {
		if changed(before[i], after[i]) {
			c.Changed = append(c.Changed, Change{before[i], after[i]})
		}
	}
	return c, nil
}

// pair returns the results that have a partner, with partners at the same index.
func pair(base, candidate []Result) (before, after []Result) {
	index := make(map[string]int, len(base))
	for i, r := range base {
		index[r.Case.ID] = i
	}
	for _, r := range candidate {
		i, ok := index[r.Case.ID]
		if ok && r.Status != Running && base[i].Status != Running && sameTask(base[i].Case, r.Case) {
			before = append(before, base[i])
			after = append(after, r)
		}
	}
	return before, after
}

// sameTask reports whether two cases have the same input and expectations.
func sameTask(a, b Case) bool {
	sameTools := slices.Equal(a.Tools, b.Tools) && (a.Tools == nil) == (b.Tools == nil)
	sameAnswer := canonical([]byte(asText(a.Expected))) == canonical([]byte(asText(b.Expected)))
	return sameTools && sameAnswer && canonical(a.Input) == canonical(b.Input)
}

func sameCase(a, b Case) bool { return sameTask(a, b) && maps.Equal(a.Metadata, b.Metadata) }

func changed(before, after Result) bool {
	for scorer, was := range before.Scores {
		if is, ok := after.Scores[scorer]; ok && is.Value != was.Value {
			return true
		}
	}
	return before.Status != after.Status
}

func difference(scorer string, before, after []Result) Difference {
	var d Difference
	var squares float64
	for i := range before {
		was, inBase := before[i].Scores[scorer]
		is, inCandidate := after[i].Scores[scorer]
		if inBase && inCandidate {
			d.Cases++
			d.Base += was.Value
			d.Candidate += is.Value
			squares += (is.Value - was.Value) * (is.Value - was.Value)
		}
	}
	if d.Cases == 0 {
		return d
	}
	d.Low, d.High = interval(d.Cases, d.Candidate-d.Base, squares)
	d.Base /= float64(d.Cases)
	d.Candidate /= float64(d.Cases)
	d.Value = d.Candidate - d.Base
	return d
}

// interval bounds the mean of n differences, from their sum and the sum of their squares.
//
// The plain normal interval has no width when a few cases all move alike, and so
// claims too much. This one first adds a case that got wholly better and one that got
// wholly worse. For scores of 0 and 1, that is Bonett and Price's adjusted Wald interval.
func interval(n int, sum, squares float64) (low, high float64) {
	const z95 = 1.959964
	count := float64(n + 2)
	mean := sum / count
	variance := (squares+2)/count - mean*mean
	margin := z95 * math.Sqrt(variance/count)
	return max(mean-margin, -1), min(mean+margin, 1)
}
