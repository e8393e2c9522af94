package checkpointtest

import (
	"slices"
	"strings"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
)

var noon = time.Date(2030, 1, 2, 12, 0, 0, 123456000, time.FixedZone("east", 3600))

func (s subject) wantList(query checkpoint.Query, want ...string) {
	s.Helper()
	var got []string
	for _, thread := range s.list(query) {
		got = append(got, strings.TrimPrefix(thread.ID, s.prefix))
	}
	if !slices.Equal(got, want) {
		s.Errorf("%+v lists %q, want %q", query, got, want)
	}
}

// tick waits until the clock has visibly moved on.
func tick() { time.Sleep(2 * time.Millisecond) }

func summary(s subject) {
	s.write("t", numbered(1, 1), &checkpoint.Summary{Status: checkpoint.Paused, Due: noon.Add(999)})
	paused := s.describe("t")
	if paused.Status != checkpoint.Paused || !paused.Due.Equal(noon) || time.Since(paused.Created).Abs() > time.Hour {
		s.Errorf("got %+v, want a new thread that is paused until %v", paused, noon)
	}

	tick()
	s.write("t", numbered(2, 2), nil)
	paused.Last = 2
	if threads := s.list(checkpoint.Query{}); len(threads) != 1 || threads[0] != paused {
		s.Errorf("after a release without a summary, got %+v, want %+v", threads, paused)
	}

	for range 2 { // the same summary again also counts
		before := s.describe("t")
		tick()
		s.write("t", nil, &checkpoint.Summary{Status: checkpoint.Idle})
		idle := s.describe("t")
		if idle.Status != checkpoint.Idle || !idle.Due.IsZero() || !idle.Created.Equal(paused.Created) || !idle.Updated.After(before.Updated) {
			s.Errorf("after %+v got %+v, want it idle, not due and updated", before, idle)
		}
	}
}

func list(s subject) {
	s.write("b/2", numbered(1, 1), &checkpoint.Summary{Status: checkpoint.Paused, Due: noon})
	s.write("c", numbered(1, 1), &checkpoint.Summary{Status: checkpoint.Idle})
	tick()
	s.write("a", numbered(1, 1), &checkpoint.Summary{Status: checkpoint.Paused, Due: noon.Add(time.Hour)})
	s.write("b/1", numbered(1, 1), &checkpoint.Summary{Status: checkpoint.Stopped})
	s.write("b0", numbered(1, 1), nil)

	s.wantList(checkpoint.Query{}, "a", "b/1", "b/2", "b0", "c")
	s.wantList(checkpoint.Query{Prefix: "b/"}, "b/1", "b/2")
	s.wantList(checkpoint.Query{Limit: 2}, "a", "b/1")
	s.wantList(checkpoint.Query{After: s.prefix + "b/1", Limit: 2}, "b/2", "b0")
	s.wantList(checkpoint.Query{Prefix: "b/", After: s.prefix + "b/1"}, "b/2")
	s.wantList(checkpoint.Query{Prefix: "c", After: s.prefix + "a"}, "c")
	s.wantList(checkpoint.Query{Prefix: "a", After: s.prefix + "b"})
	s.wantList(checkpoint.Query{Status: checkpoint.Paused}, "a", "b/2")
	s.wantList(checkpoint.Query{DueBy: noon.Add(-time.Microsecond)})
	s.wantList(checkpoint.Query{DueBy: noon}, "b/2")
	s.wantList(checkpoint.Query{DueBy: noon.Add(time.Hour)}, "a", "b/2")
	cutoff := s.describe("a").Updated
	s.wantList(checkpoint.Query{UpdatedBefore: cutoff}, "b/2", "c")
	s.wantList(checkpoint.Query{UpdatedBefore: cutoff, Status: checkpoint.Idle, Limit: 1}, "c")

	all, err := s.saver.List(s.Context(), checkpoint.Query{})
	s.must(err)
	if !slices.ContainsFunc(all, func(t checkpoint.Thread) bool { return t.ID == s.prefix+"c" }) {
		s.Errorf("the zero query leaves out a thread: %+v", all)
	}
}
