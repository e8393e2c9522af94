package gyre_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
)

// A restorable is a database that can be taken back in time, which keeps its epoch.
type restorable struct {
	checkpoint.Saver
	noTail bool // as in a saver that was written before there were tails
	rows   int  // that were read
}

type restorableClaim struct {
	checkpoint.Claim
	noTail bool
}

func (r *restorable) Claim(ctx context.Context, thread string) (checkpoint.Claim, error) {
	claim, err := r.Saver.Claim(ctx, thread)
	return restorableClaim{claim, r.noTail}, err
}

func (c restorableClaim) Thread() checkpoint.Thread {
	thread := c.Claim.Thread()
	thread.Epoch = 1
	if c.noTail {
		thread.Tail = ""
	}
	return thread
}

func (r *restorable) Read(ctx context.Context, thread string, before int64, limit int) (checkpoint.Page, error) {
	page, err := r.Saver.Read(ctx, thread, before, limit)
	page.Epoch = 1
	r.rows += len(page.Rows)
	return page, err
}

// backUp returns a function that restores thread t to how it is now.
func (r *restorable) backUp(t *testing.T) (restore func()) {
	last := must(r.Saver.Read(t.Context(), "t", math.MaxUint32, 1)).Rows[0].Seq
	return func() {
		claim := must(r.Saver.Claim(t.Context(), "t"))
		must(0, claim.Rewrite(t.Context(), 1, last, nil))
		must(0, claim.Release(t.Context(), nil))
	}
}

func TestACacheIsNotTrustedAfterARestore(t *testing.T) {
	for _, noTail := range []bool{false, true} {
		for _, turns := range []int{0, 1, 2} { // that the other process takes afterwards
			db := &restorable{Saver: checkpoint.NewMemory(), noTail: noTail}
			process := func() *gyre.Thread[S] { return must(line(logs("a")).Compile(gyre.WithSaver(db))).Thread("t") }
			writer, reader, other := process(), process(), process()
			must(writer.Invoke(t.Context(), say("first")))
			restore := db.backUp(t)
			must(writer.Invoke(t.Context(), say("lost")))
			must(reader.State(t.Context()))
			restore()

			want := []string{"first", "a"}
			for range turns {
				must(other.Invoke(t.Context(), say("kept")))
				want = append(want, "kept", "a")
			}
			equal(t, must(reader.State(t.Context())).State.Log, want)
			want = append(want, "last", "a")
			equal(t, must(writer.Invoke(t.Context(), say("last"))).Log, want)
			equal(t, must(process().State(t.Context())).State.Log, want)
		}
	}
}

func TestAReplicaReadsOnlyTheRowsThatItLacks(t *testing.T) {
	inner := must(line(logs("in"), logs("side")).Compile())
	db := &restorable{Saver: checkpoint.NewMemory()}
	var replicas []*gyre.Thread[S]
	for range 2 {
		replicas = append(replicas, must(around(inner).Compile(gyre.WithSaver(db))).Thread("t"))
	}
	for turn := range 40 {
		db.rows = 0
		out := must(replicas[turn%2].Invoke(t.Context(), say("hi")))
		equal(t, out.Log, slices.Repeat([]string{"hi", "in", "side"}, turn+1))
		if db.rows > 10 {
			t.Fatalf("turn %d read %d rows", turn, db.rows)
		}
	}
}

// Whatever other processes do to a thread, one that has it cached must see what a new one does.
func TestReplicasAgreeWithANewProcess(t *testing.T) {
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 0))
		saver := checkpoint.NewMemory()
		counts := does(func(s *S) gyre.Update {
			return gyre.Updates{gyre.Add(&s.Total, 1), gyre.Add(&s.Meta, map[string]int{fmt.Sprint(s.Total % 3): s.Total})}
		})
		process := func() *gyre.Thread[S] {
			inner := must(line(logs("in"), asks("one"), counts, asks("two")).Compile())
			graph := beside(counts, asks("beside")).AddSubgraph("sub", inner).AddEdge(gyre.Start, "sub")
			return must(graph.Compile(gyre.WithSaver(saver))).Thread("t")
		}
		replicas := []*gyre.Thread[S]{process(), process(), process()}
		for range 25 {
			actAtRandom(t, random, replicas[random.IntN(3)])
			cached, fresh := must(replicas[random.IntN(3)].State(t.Context())), must(process().State(t.Context()))
			equal(t, cached, fresh)
			if t.Failed() {
				t.Fatal("with seed", seed)
			}
		}
	}
}

func actAtRandom(t *testing.T, random *rand.Rand, thread *gyre.Thread[S]) {
	ctx := t.Context()
	head := must(thread.State(ctx))
	text := strings.Repeat("long ", []int{0, 1, 2, 900}[random.IntN(4)])
	var err error
	switch action := random.IntN(12); {
	case head.ID == "" || action == 0:
		_, err = thread.Invoke(ctx, say(text))
	case action == 1:
		_, err = thread.EditAs(ctx, "a", func(s *S) gyre.Update { return gyre.Overwrite(&s.Log, []string{text}) })
	case action == 2:
		_, err = thread.Invoke(ctx, nil, gyre.Input(func(s *S) gyre.Update { return gyre.Set(&s.Text, text) }))
	case action == 3:
		err = thread.Prune(ctx, 2)
	case action == 4 && head.Parent != "":
		_, err = thread.At(head.Parent).Invoke(ctx, nil)
	case len(head.Questions) > 0:
		_, err = thread.Invoke(ctx, nil, gyre.Answer(head.Questions[random.IntN(len(head.Questions))].ID, text))
	default:
		_, err = thread.Invoke(ctx, say("again"))
	}
	if err != nil && !errors.As(err, new(*gyre.Paused)) {
		t.Fatal(err)
	}
}
