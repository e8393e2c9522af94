package eval

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestTheIntervalCoversTheTrueDifference(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range []struct {
		n             int
		better, worse float64
	}{{5, 0.5, 0.1}, {20, 0.05, 0}, {30, 0.2, 0.2}, {300, 0.1, 0.04}} {
		const rounds = 4000
		covered := 0
		for range rounds {
			var sum, squares float64
			for range c.n {
				switch x := random.Float64(); {
				case x < c.better:
					sum++
					squares++
				case x < c.better+c.worse:
					sum--
					squares++
				}
			}
			if low, high := interval(c.n, sum, squares); low <= c.better-c.worse && c.better-c.worse <= high {
				covered++
			}
		}
		share := float64(covered) / rounds
		if share < 0.935 || c.n == 300 && share > 0.965 {
			t.Errorf("%+v: covered %.3f", c, share)
		}
	}
	if low, _ := interval(3, 3, 3); low > 0 {
		t.Errorf("three cases prove a gain of %v", low)
	}
}

func TestOnlyTheSameCasesArePaired(t *testing.T) {
	result := func(id, input string, score float64) Result {
		return Result{Case: Case{ID: id, Input: []byte(input)}, Status: Done, Scores: map[string]Score{"s": {Value: score}}}
	}
	base := &Report{Cases: 4, Results: []Result{result("a", "1", 0), result("b", "2", 0.5), result("c", "3", 1), result("d", "4", 1)}}
	candidate := &Report{Cases: 3, Results: []Result{result("c", "30", 0), result("b", "2", 0.5), result("a", "1", 1)}}
	c := must(Compare(base, candidate))
	if d := c.Differences["s"]; c.Base.Done != 2 || c.Unpaired != 3 || math.Abs(d.Value-0.5) > 1e-9 || d.Base != 0.25 || len(c.Changed) != 1 {
		t.Errorf("%+v", c)
	}
	if _, err := Compare(base, &Report{}); err == nil {
		t.Error("compared with nothing")
	}
}
