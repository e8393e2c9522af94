package checkpointtest

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/gyregraph/gyre/checkpoint"
)

func unknownThread(s subject) {
	s.wantLog("t", nil)
	claim := s.claim("t")
	first := claim.Thread()
	if first.ID != s.prefix+"t" || first.Last != 0 || first.Status != "" || !first.Due.IsZero() {
		s.Errorf("a new thread is %+v", first)
	}
	if threads := s.list(checkpoint.Query{}); len(threads) != 0 {
		s.Errorf("a thread without rows is listed: %+v", threads)
	}
	s.must(claim.Release(s.Context(), &checkpoint.Summary{Status: checkpoint.Stopped}))
	if again := s.describe("t"); again.Epoch == first.Epoch || again.Status != "" {
		s.Errorf("a thread without rows outlived its claim: %+v", again)
	}
}

func appendAndRead(s subject) {
	claim := s.claim("t")
	s.must(claim.Append(s.Context(), numbered(1, 1)))
	s.must(claim.Append(s.Context(), nil))
	rows := numbered(2, 4)
	s.must(claim.Append(s.Context(), rows))
	clear(rows[0].Data) // the saver must have its own copy
	epoch := s.wantLog("t", numbered(1, 4))
	if thread := claim.Thread(); thread.Last != 0 || thread.Epoch != epoch {
		s.Errorf("after appending, the claim describes %+v; want it unchanged, with epoch %d", thread, epoch)
	}
	s.must(claim.Release(s.Context(), nil))

	s.write("t", numbered(5, 5), nil)
	s.wantLog("t", numbered(1, 5))
	if thread := s.describe("t"); thread.Last != 5 || thread.Epoch != epoch {
		s.Errorf("got %+v, want last row 5 and epoch %d", thread, epoch)
	}
}

func paging(s subject) {
	s.write("before", numbered(1, 3), nil)
	s.write("t", numbered(3, 9), nil)
	s.write("after", numbered(1, 3), nil)
	epoch := s.describe("t").Epoch
	for _, test := range []struct {
		before int64
		limit  int
		want   []checkpoint.Row
	}{
		{math.MaxInt64, 2, numbered(8, 9)},
		{10, 100, numbered(3, 9)},
		{9, 3, numbered(6, 8)},
		{4, 3, numbered(3, 3)},
		{3, 3, nil},
		{0, 3, nil},
		{math.MinInt64, 3, nil},
		{10, 0, nil},
		{10, -1, nil},
	} {
		page := s.read("t", test.before, test.limit)
		s.wantPage(page, test.want)
		if page.Epoch != epoch {
			s.Errorf("%d rows before %d have epoch %d, want %d", test.limit, test.before, page.Epoch, epoch)
		}
	}
}

func rowNumbers(s subject) {
	const top = math.MaxUint32
	claim := s.claim("t")
	refuse := func(rows []checkpoint.Row) {
		s.Helper()
		if claim.Append(s.Context(), rows) == nil {
			s.Errorf("rows %s were accepted", show(rows))
		}
	}
	refuse(numbered(0, 1))
	s.must(claim.Append(s.Context(), numbered(top-3, top-2)))
	refuse(numbered(top-2, top-2))
	refuse(numbered(top, top))
	refuse(numbered(top-1, top+1))
	s.must(claim.Append(s.Context(), numbered(top-1, top)))
	s.must(claim.Release(s.Context(), nil))
	s.wantLog("t", numbered(top-3, top))
	if last := s.describe("t").Last; last != top {
		s.Errorf("the last row is %d, want %d", last, int64(top))
	}
}

func anyData(s subject) {
	large := make([]byte, 10<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(large) // it never fails
	rows := []checkpoint.Row{{Seq: 1, Data: []byte("a\x00b\xff'\\")}, {Seq: 2}, {Seq: 3, Data: large}}
	s.write("t", rows, nil)
	s.wantLog("t", rows)
}

func anyID(s subject) {
	ids := []string{
		"a", "A", "a ", "a\x00", "a\x00b", "a\x00c", "é", "e\u0301", "线程", `'; --%_\`, "1", "01",
		strings.Repeat("x", checkpoint.MaxThreadID-len(s.prefix)),
	}
	for _, id := range ids {
		s.write(id, []checkpoint.Row{{Seq: 1, Data: []byte(id)}}, nil)
	}
	for _, id := range ids {
		s.wantLog(id, []checkpoint.Row{{Seq: 1, Data: []byte(id)}})
	}
	slices.Sort(ids)
	s.wantList(checkpoint.Query{}, ids...)
	s.wantList(checkpoint.Query{Prefix: "a\x00"}, "a\x00", "a\x00b", "a\x00c")
	s.wantList(checkpoint.Query{Prefix: "%"})
}

func rewrite(s subject) {
	s.write("before", numbered(1, 2), nil)
	s.write("t", numbered(1, 9), nil)
	s.write("after", numbered(1, 2), nil)
	old := s.read("t", 10, 9)

	claim := s.claim("t")
	want := numbered(3, 7)
	want[0].Data = []byte("replaced")
	s.must(claim.Rewrite(s.Context(), 3, 6, want[:1]))
	s.must(claim.Append(s.Context(), want[4:]))
	trimmed := s.wantLog("t", want)
	s.must(claim.Rewrite(s.Context(), math.MinInt64, math.MaxInt64, nil))
	if kept := s.wantLog("t", want); trimmed == old.Epoch || kept == trimmed {
		s.Errorf("the epochs %d, %d and %d should differ", old.Epoch, trimmed, kept)
	}
	s.must(claim.Release(s.Context(), nil))

	if last := s.describe("t").Last; last != 7 {
		s.Errorf("the last row is %d, want 7", last)
	}
	s.wantPage(old, numbered(1, 9))
	s.wantLog("before", numbered(1, 2))
	s.wantLog("after", numbered(1, 2))
}

func rewriteAllOrNone(s subject) {
	s.write("t", numbered(1, 5), nil)
	claim := s.claim("t")
	if claim.Rewrite(s.Context(), 2, 4, []checkpoint.Row{{Seq: 2}, {Seq: 5}}) == nil {
		s.Error("a row that is not kept was replaced")
	}
	if epoch := s.wantLog("t", numbered(1, 5)); epoch != claim.Thread().Epoch {
		s.Error("a failed rewrite changed the epoch")
	}
	s.must(claim.Append(s.Context(), numbered(6, 6)))
	s.must(claim.Release(s.Context(), nil))
}

func deleteThread(s subject) {
	s.write("t", numbered(4, 6), &checkpoint.Summary{Status: checkpoint.Paused})
	claim := s.claim("t")
	s.must(claim.Rewrite(s.Context(), 1, 0, nil))
	s.wantLog("t", nil)
	s.must(claim.Append(s.Context(), numbered(20, 21)))
	s.wantLog("t", numbered(20, 21))
	s.must(claim.Rewrite(s.Context(), 1, 19, nil))
	s.must(claim.Release(s.Context(), nil))

	s.wantList(checkpoint.Query{})
	if thread := s.describe("t"); thread.Last != 0 || thread.Status != "" || thread.Epoch == claim.Thread().Epoch {
		s.Errorf("a deleted thread came back as %+v", thread)
	}
}
