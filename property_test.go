package gyre_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/checkpoint"
)

// varied has a field for each way of storing a change.
type varied struct {
	S
	Messages chat.Messages `json:"messages"`
	Sorted   sortedSet     `json:"sorted"`
	Toggled  toggles       `json:"toggled"`
	Bytes    []byte        `json:"bytes" gyre:"append"`
}

// sortedSet inserts in order, and keeps the greatest twelve.
type sortedSet []int

func (s sortedSet) Reduce(more sortedSet) (sortedSet, error) {
	s = slices.Compact(slices.Sorted(slices.Values(append(s, more...))))
	return s[max(0, len(s)-12):], nil
}

// toggles adds the keys that it lacks and deletes those that it has.
type toggles map[int][]string

func (t toggles) Reduce(more toggles) (toggles, error) {
	for key, value := range t {
		if more[key] == nil {
			more[key] = value
		} else {
			delete(more, key)
		}
	}
	return more, nil
}

// dice depend on the state alone, as a node may run again.
func dice(seed uint64, s *varied) *rand.Rand {
	h := fnv.New64()
	fmt.Fprint(h, s.Total, len(s.Log), s.N)
	return rand.New(rand.NewPCG(seed, h.Sum64()))
}

func randomUpdate(r *rand.Rand, s *varied) gyre.Update {
	updates := gyre.Updates{gyre.Add(&s.Total, 1)}
	for range r.IntN(4) {
		word, id := fmt.Sprint("w", r.IntN(50)), fmt.Sprint("m", r.IntN(40))
		choices := []gyre.Update{
			gyre.Append(&s.Log, word, strings.Repeat(word, r.IntN(300))),
			gyre.Add(&s.Meta, map[string]int{word: r.IntN(9)}),
			gyre.Append(&s.Messages, chat.Message{ID: id, Role: chat.RoleUser, Plain: word}, chat.Assistant(word)),
			gyre.Append(&s.Sorted, r.IntN(99), r.IntN(99)),
			gyre.Add(&s.Toggled, toggles{r.IntN(6): {word}}),
			gyre.Append(&s.Bytes, byte(r.Int())),
			gyre.Set(&s.Text, strings.Repeat(word, r.IntN(4000))),
			gyre.Overwrite(&s.Log, s.Log[len(s.Log)/2:]),
		}
		if len(s.Messages) > 0 {
			choices = append(choices, gyre.Append(&s.Messages, chat.Remove(s.Messages[r.IntN(len(s.Messages))].ID)))
		}
		updates = append(updates, choices[r.IntN(len(choices))])
	}
	return updates
}

func randomGraph(t *rapid.T, depth int) *gyre.Builder[varied] {
	b, names := gyre.New[varied](), []string{"a", "b", "c", "d"}[:rapid.IntRange(1, 4).Draw(t, "nodes")]
	for i, name := range names {
		seed, options := rapid.Uint64().Draw(t, "seed"), []gyre.NodeOption{gyre.To(names...)}
		if rapid.IntRange(0, 5).Draw(t, "defer") == 0 {
			options = append(options, gyre.Defer())
		}
		if depth < 2 && rapid.IntRange(0, 4).Draw(t, "subgraph") == 0 {
			b.AddSubgraph(name, must(randomGraph(t, depth+1).Compile()), options...)
		} else {
			b.AddNode(name, randomNode(seed, names), options...)
		}
		sources := append([]string{gyre.Start}, names[:i]...)
		if b.AddEdge(rapid.SampledFrom(sources).Draw(t, "from"), name); i > 1 && rapid.Bool().Draw(t, "join") {
			b.AddJoin(names[:2], name)
		}
	}
	return b
}

func randomNode(seed uint64, names []string) gyre.NodeFunc[varied] {
	return func(ctx context.Context, s *varied) (gyre.Update, error) {
		r := dice(seed, s)
		update, to := randomUpdate(r, s), names[r.IntN(len(names))]
		switch r.IntN(12) {
		case 0:
			return update, second(gyre.Interrupt[int](ctx, "?"))
		case 1:
			return nil, errors.Join(gyre.Provisional(ctx, update), errBoom)
		case 2:
			return gyre.Updates{update, gyre.Goto(to)}, nil
		case 3:
			return gyre.Updates{update, gyre.Send(to, varied{S: S{N: r.Int()}}), gyre.Send(to, varied{S: S{N: r.Int()}})}, nil
		}
		return update, nil
	}
}

func TestColdStateEqualsLive(t *testing.T) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		_ = flag.Set("rapid.seed", "1")
	}
	rapid.Check(t, func(t *rapid.T) {
		ctx, saver := t.Context(), checkpoint.NewMemory()
		cold := restartable(randomGraph(t, 0), saver, gyre.StepLimit(6))
		warm, live := cold(), map[string]string{}
		show := func(v any) string { return string(must(json.Marshal(v))) }
		input := func(t *rapid.T) func(*varied) gyre.Update {
			seed := rapid.Uint64().Draw(t, "input")
			return func(s *varied) gyre.Update { return randomUpdate(dice(seed, s), s) }
		}
		// Random updates conflict, and random graphs fail or never end.
		tolerate := func(t *rapid.T, err error) {
			_, paused := errors.AsType[*gyre.Paused](err)
			expected := []error{errBoom, gyre.ErrStepLimit, gyre.ErrConflict, gyre.ErrReducer, gyre.ErrAmbiguous}
			if err != nil && !paused && !slices.ContainsFunc(expected, func(e error) bool { return errors.Is(err, e) }) {
				t.Fatal(err)
			}
		}
		run := func(t *rapid.T, thread *gyre.Thread[varied], input func(*varied) gyre.Update, options ...gyre.RunOption) {
			for event, err := range thread.Stream(ctx, input, append(options, gyre.Events(gyre.CheckpointEvents), gyre.Concurrency(1))...) {
				if snapshot, ok := event.Data.(gyre.Snapshot[varied]); ok {
					live[snapshot.ID] = show(snapshot.State)
				}
				tolerate(t, err)
			}
		}
		somewhere := func(t *rapid.T) *gyre.Thread[varied] {
			if rapid.IntRange(0, 3).Draw(t, "where") > 0 {
				return []*gyre.Thread[varied]{warm, warm, cold()}[rapid.IntRange(0, 2).Draw(t, "process")]
			}
			history := must(collect(warm.History(ctx)))
			return warm.At(history[rapid.IntRange(0, len(history)-1).Draw(t, "at")].ID)
		}
		run(t, warm, input(t))
		for range rapid.IntRange(1, 8).Draw(t, "operations") {
			switch rapid.IntRange(0, 6).Draw(t, "operation") {
			case 0, 1:
				run(t, somewhere(t), input(t))
			case 2:
				run(t, somewhere(t), nil, gyre.Input(input(t)))
			case 3:
				run(t, somewhere(t), nil)
			case 4:
				if questions := must(warm.State(ctx)).Questions; len(questions) > 0 {
					run(t, warm, nil, gyre.Answer(questions[0].ID, 1))
				}
			case 5:
				tolerate(t, second(somewhere(t).EditAs(ctx, rapid.SampledFrom([]string{"", "a"}).Draw(t, "as"), input(t))))
			case 6:
				before := must(warm.State(ctx))
				tolerate(t, warm.Prune(ctx, rapid.IntRange(1, 5).Draw(t, "keep")))
				after := must(warm.State(ctx))
				if before.Parent = after.Parent; show(after) != show(before) {
					t.Fatalf("pruning changed the head:\n%s\n%s", show(before), show(after))
				}
			}
			if got, want := show(must(cold().State(ctx))), show(must(warm.State(ctx))); got != want {
				t.Fatalf("the head is\n%s\nbut was\n%s", got, want)
			}
		}
		for _, snapshot := range must(collect(cold().History(ctx))) {
			alone := show(must(cold().At(snapshot.ID).State(ctx)).State)
			if want, seen := live[snapshot.ID]; show(snapshot.State) != alone || seen && alone != want {
				t.Fatalf("step %d is\n%s\n%s\nbut was\n%s", snapshot.Step, show(snapshot.State), alone, want)
			}
		}
	})
}
