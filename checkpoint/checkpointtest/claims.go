package checkpointtest

import (
	"context"
	"errors"
	"math"
	"strconv"
	"sync"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
)

func oneClaim(s subject) {
	claim := s.claim("t")
	_, err := s.saver.Claim(s.Context(), s.prefix+"t")
	s.wantError(err, checkpoint.ErrBusy, "a second claim")
	s.write("other", numbered(1, 1), nil)
	s.must(claim.Append(s.Context(), numbered(1, 1)))
	s.must(claim.Release(s.Context(), nil))
	s.write("t", numbered(2, 2), nil)
}

func releasedClaim(s subject) {
	old := s.claim("t")
	s.must(old.Append(s.Context(), numbered(1, 1)))
	s.must(old.Release(s.Context(), nil))
	current := s.claim("t")

	s.wantError(old.Append(s.Context(), numbered(2, 2)), checkpoint.ErrClaimLost, "append")
	s.wantError(old.Rewrite(s.Context(), 1, 0, nil), checkpoint.ErrClaimLost, "rewrite")
	s.wantError(old.Release(s.Context(), nil), checkpoint.ErrClaimLost, "release")
	s.wantLog("t", numbered(1, 1))
	s.must(current.Append(s.Context(), numbered(2, 2)))
	s.must(current.Release(s.Context(), nil))
}

func cancelled(s subject) {
	ctx, cancel := context.WithCancel(s.Context())
	claim, err := s.saver.Claim(ctx, s.prefix+"t")
	s.must(err)
	cancel()
	s.must(claim.Append(s.Context(), numbered(1, 1)))
	s.must(claim.Release(s.Context(), nil))

	_, err = s.saver.Claim(ctx, s.prefix+"t")
	s.wantError(err, context.Canceled, "claim")
	_, err = s.saver.Read(ctx, s.prefix+"t", 2, 1)
	s.wantError(err, context.Canceled, "read")
	_, err = s.saver.List(ctx, checkpoint.Query{})
	s.wantError(err, context.Canceled, "list")
	s.write("t", numbered(2, 2), nil)
}

// turn adds the next row to a thread.
func (s subject) turn(thread string) error {
	claim, err := s.saver.Claim(s.Context(), s.prefix+thread)
	if err != nil {
		return err
	}
	next := claim.Thread().Last + 1
	return errors.Join(claim.Append(s.Context(), numbered(next, next)), claim.Release(s.Context(), nil))
}

func contention(s subject) {
	const writers, turns = 4, 10
	var group sync.WaitGroup
	for range writers {
		group.Go(func() {
			for done := 0; done < turns; {
				if err := s.turn("t"); err == nil {
					done++
				} else if !errors.Is(err, checkpoint.ErrBusy) {
					s.Error(err)
					return
				}
			}
		})
	}
	group.Wait()
	s.wantLog("t", numbered(1, writers*turns))
}

func manyThreads(s subject) {
	const threads, turns = 100, 2
	var group sync.WaitGroup
	for i := range threads {
		group.Go(func() {
			for range turns {
				s.wantError(s.turn(strconv.Itoa(i)), nil, "a turn")
			}
		})
	}
	group.Wait()
	for i := range threads {
		s.wantLog(strconv.Itoa(i), numbered(1, turns))
	}
}

func readAtOneMoment(s subject) {
	version := func(n int) []checkpoint.Row {
		return []checkpoint.Row{{Seq: 1, Data: []byte{byte(n)}}, {Seq: 2, Data: []byte{byte(n)}}}
	}
	s.write("t", version(0), nil)
	claim := s.claim("t")
	var writer sync.WaitGroup
	defer writer.Wait()
	const versions = 20
	writer.Go(func() {
		for n := range versions {
			s.wantError(claim.Rewrite(s.Context(), 1, 2, version(n+1)), nil, "rewrite")
		}
		s.wantError(claim.Release(s.Context(), nil), nil, "release")
	})
	seen := map[int64]int{}
	for n := 0; n < versions && !s.Failed(); {
		page := s.read("t", math.MaxInt64, 2)
		if len(page.Rows) != 2 {
			s.Fatalf("got rows %s, want two", show(page.Rows))
		}
		n = int(page.Rows[0].Data[0])
		s.wantPage(page, version(n))
		if earlier, ok := seen[page.Epoch]; ok && earlier != n {
			s.Errorf("versions %d and %d have the same epoch", earlier, n)
		}
		seen[page.Epoch] = n
	}
}

// tail checks Thread.Tail, which a saver may also leave empty.
func tail(s subject) {
	for i, data := range []string{"short", "a row that is longer than its tail", ""} {
		s.write("t", []checkpoint.Row{{Seq: int64(i + 1), Data: []byte(data)}}, nil)
		claim := s.claim("t")
		s.must(claim.Release(s.Context(), nil))
		if got := claim.Thread().Tail; got != "" && got != checkpoint.Tail([]byte(data)) {
			s.Errorf("the tail of %q is %q", data, got)
		}
	}
}

func finish(s subject) {
	paused := &checkpoint.Summary{Status: checkpoint.Paused, Due: noon}
	for i, rows := range [][]checkpoint.Row{numbered(1, 2), nil, numbered(3, 3)} {
		claim := s.claim("t")
		finisher, ok := claim.(checkpoint.Finisher)
		if !ok {
			s.must(claim.Release(s.Context(), nil))
			return
		}
		// The last time, news arrives that the holder does not read.
		want := noon
		if inbox, ok := s.saver.(checkpoint.Inbox); ok && i == 2 {
			s.must(inbox.Send(s.Context(), s.prefix+"t", checkpoint.Item{}))
			want = time.Now()
		}
		s.must(finisher.Finish(s.Context(), rows, paused))
		s.must(claim.Release(s.Context(), paused))
		s.wantError(claim.Release(s.Context(), nil), checkpoint.ErrClaimLost, "a second release")
		if got := s.list(checkpoint.Query{})[0]; got.Status != checkpoint.Paused || got.Due.Sub(want).Abs() > time.Hour {
			s.Errorf("got %+v, want it paused until %v", got, want)
		}
	}
	s.wantLog("t", numbered(1, 3))
}
