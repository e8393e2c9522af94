package gyre_test

import (
	"context"
	"encoding/base64"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
)

// noise returns text that compresses to size bytes at best.
func noise(seed byte, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return base64.StdEncoding.EncodeToString(data)
}

func bytesOnDisk(t *testing.T, saver checkpoint.Saver) (size int) {
	for _, row := range must(saver.Read(t.Context(), "t", math.MaxUint32, math.MaxInt32)).Rows {
		size += len(row.Data)
	}
	return size
}

func bytesAllocatedBy(work func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

func TestALargeValueIsStoredOnceWhereverItGoes(t *testing.T) {
	const size = 200_000
	large := noise(1, size)
	saver := checkpoint.NewMemory()
	echo := gyre.NewTask("echo", func(_ context.Context, text string) ([]string, error) { return []string{text}, nil })
	calls := func(ctx context.Context, s *S) (gyre.Update, error) {
		texts, err := echo.Call(ctx, s.Text)
		return gyre.Append(&s.Log, texts...), err
	}
	asksAboutIt := func(ctx context.Context, s *S) (gyre.Update, error) {
		answer, err := gyre.Interrupt[string](ctx, s.Text)
		return gyre.Append(&s.Log, answer), err
	}
	process := func() *gyre.Thread[S] {
		sends := does(func(s *S) gyre.Update { return gyre.Send("sub", S{Text: s.Text}) })
		graph := single(sends, gyre.To("sub")).AddSubgraph("sub", must(line(calls, asksAboutIt).Compile()))
		return must(graph.Compile(gyre.WithSaver(saver))).Thread("t")
	}
	for turn := range 3 {
		paused := pause(process().Invoke(t.Context(), func(s *S) gyre.Update { return gyre.Set(&s.Text, large) }))
		out := must(process().Invoke(t.Context(), nil, gyre.Answer(paused.Questions[0].ID, large)))
		if !slices.Equal(out.Log, slices.Repeat([]string{large}, 2*(turn+1))) {
			t.Fatalf("turn %d ends with %.20q", turn, out.Log)
		}
	}
	if stored := bytesOnDisk(t, saver); stored > size+size/10 {
		t.Errorf("%d bytes take %d", size, stored)
	}
}

func TestNoSmallTurnPaysForEarlierAttachments(t *testing.T) {
	const size = 100_000
	for attachments := 1; attachments <= 8; attachments++ {
		thread := must(line(logs("yes")).Compile(memory())).Thread("t")
		for i := range attachments {
			must(thread.Invoke(t.Context(), say(noise(byte(i), size))))
		}
		for turn := range 150 {
			allocated := bytesAllocatedBy(func() { must(thread.Invoke(t.Context(), say("well?"))) })
			if allocated > size {
				t.Fatalf("after %d attachments, turn %d allocates %d bytes", attachments, turn, allocated)
			}
		}
	}
}

func TestAHistoryCopiesALongListOnce(t *testing.T) {
	const length, turns = 20_000, 30
	thread := must(line(logs("a")).Compile(memory())).Thread("t")
	must(thread.Invoke(t.Context(), func(s *S) gyre.Update { return gyre.Append(&s.Log, make([]string, length)...) }))
	for i := range turns {
		must(thread.Invoke(t.Context(), say(strconv.Itoa(i))))
	}
	want := must(thread.State(t.Context())).State.Log

	arrays := map[*string]bool{}
	seen := 0
	for snapshot, err := range thread.History(t.Context()) {
		log := must(snapshot, err).State.Log
		if len(log) <= length+1 {
			break
		}
		if !slices.Equal(log, want[:len(log)]) || cap(log) > len(log) {
			t.Fatalf("snapshot %d has other items, or room for more", seen)
		}
		arrays[&log[0]] = true
		seen++
		if seen == 40 {
			log[0] = "changed by the caller"
		}
	}
	equal(t, []int{seen, len(arrays)}, []int{3*turns - 1, 2})
	equal(t, must(thread.State(t.Context())).State.Log[0], "")
}
