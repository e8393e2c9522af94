// Package checkpointtest checks that a [checkpoint.Saver] keeps its contract.
package checkpointtest

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/gyregraph/gyre/checkpoint"
)

// Run tests a saver, which must be empty, in subtests of t. If the saver is a
// [checkpoint.Inbox], Run tests that too.
func Run(t *testing.T, saver checkpoint.Saver) {
	tests := saverTests
	if _, ok := saver.(checkpoint.Inbox); ok {
		tests = slices.Concat(saverTests, inboxTests)
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) { test.run(subject{t, saver, test.name + "/"}) })
	}
}

type test struct {
	name string
	run  func(subject)
}

var saverTests = []test{
	{"UnknownThread", unknownThread},
	{"AppendAndRead", appendAndRead},
	{"Paging", paging},
	{"RowNumbers", rowNumbers},
	{"AnyData", anyData},
	{"AnyID", anyID},
	{"Rewrite", rewrite},
	{"RewriteAllOrNone", rewriteAllOrNone},
	{"Delete", deleteThread},
	{"OneClaim", oneClaim},
	{"ReleasedClaim", releasedClaim},
	{"Cancelled", cancelled},
	{"Contention", contention},
	{"ManyThreads", manyThreads},
	{"ReadAtOneMoment", readAtOneMoment},
	{"Summary", summary},
	{"List", list},
	{"Tail", tail},
	{"Finish", finish},
}

// A subject is the saver as one subtest sees it: its threads have a prefix of their own.
type subject struct {
	*testing.T
	saver  checkpoint.Saver
	prefix string
}

func (s subject) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s subject) wantError(err, want error, doing string) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Errorf("%s: got error %v, want %v", doing, err, want)
	}
}

func (s subject) claim(thread string) checkpoint.Claim {
	s.Helper()
	claim, err := s.saver.Claim(s.Context(), s.prefix+thread)
	s.must(err)
	return claim
}

// write adds rows to a thread in a claim of its own.
func (s subject) write(thread string, rows []checkpoint.Row, summary *checkpoint.Summary) {
	s.Helper()
	claim := s.claim(thread)
	s.must(claim.Append(s.Context(), rows))
	s.must(claim.Release(s.Context(), summary))
}

// describe returns what a claim says about a thread, less the Tail, which a listing lacks.
func (s subject) describe(thread string) checkpoint.Thread {
	s.Helper()
	claim := s.claim(thread)
	s.must(claim.Release(s.Context(), nil))
	described := claim.Thread()
	described.Tail = ""
	return described
}

func (s subject) read(thread string, before int64, limit int) checkpoint.Page {
	s.Helper()
	page, err := s.saver.Read(s.Context(), s.prefix+thread, before, limit)
	s.must(err)
	return page
}

func (s subject) list(query checkpoint.Query) []checkpoint.Thread {
	s.Helper()
	query.Prefix = s.prefix + query.Prefix
	threads, err := s.saver.List(s.Context(), query)
	s.must(err)
	return threads
}

// wantLog checks a whole thread against rows, oldest first, and returns its epoch.
func (s subject) wantLog(thread string, rows []checkpoint.Row) int64 {
	s.Helper()
	page := s.read(thread, math.MaxInt64, math.MaxInt)
	s.wantPage(page, rows)
	return page.Epoch
}

func (s subject) wantPage(page checkpoint.Page, oldestFirst []checkpoint.Row) {
	s.Helper()
	want := slices.Clone(oldestFirst)
	slices.Reverse(want)
	same := func(a, b checkpoint.Row) bool { return a.Seq == b.Seq && bytes.Equal(a.Data, b.Data) }
	if !slices.EqualFunc(page.Rows, want, same) {
		s.Errorf("got rows %s, want %s", show(page.Rows), show(want))
	}
}

func show(rows []checkpoint.Row) []string {
	var shown []string
	for _, row := range rows {
		shown = append(shown, fmt.Sprintf("%d:%.20q(%d bytes)", row.Seq, row.Data, len(row.Data)))
	}
	return shown
}

// numbered returns the rows from first to last, each with data of its own.
func numbered(first, last int64) []checkpoint.Row {
	var rows []checkpoint.Row
	for seq := first; seq <= last; seq++ {
		rows = append(rows, checkpoint.Row{Seq: seq, Data: fmt.Appendf(nil, "row %d", seq)})
	}
	return rows
}
