package conformance

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/testenv"
	"github.com/gyregraph/gyre/postgres"
	"github.com/gyregraph/gyre/sqlite"
)

// An opener opens the same database each time that it is called.
type opener func() (checkpoint.Saver, error)

var savers = map[string]func(*testing.T) opener{
	"memory": func(*testing.T) opener {
		saver := checkpoint.NewMemory()
		return func() (checkpoint.Saver, error) { return saver, nil }
	},
	"sqlite": func(t *testing.T) opener {
		path := filepath.Join(t.TempDir(), "threads.db")
		return func() (checkpoint.Saver, error) { return sqlite.Open(path, sqlite.SyncNormal()) }
	},
	"postgres": func(t *testing.T) opener {
		// The savers are new, but share a pool: logging in thousands of times would take minutes.
		pool, err := pgxpool.New(context.Background(), testenv.Postgres(t))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(pool.Close)
		return func() (checkpoint.Saver, error) { return postgres.OpenPool(context.Background(), pool) }
	},
}

// TestCases runs every case on each saver: warm, with one graph and saver, and
// cold, with both opened afresh before every operation.
func TestCases(t *testing.T) {
	cases := readCases(t)
	for name, newOpener := range savers {
		for _, mode := range []string{"warm", "cold"} {
			t.Run(name+"-"+mode, func(t *testing.T) {
				t.Parallel()
				db := &database{open: newOpener(t), cold: mode == "cold"}
				t.Cleanup(func() { db.close(t) })
				for _, c := range cases {
					t.Run(c.Name, func(t *testing.T) { runCase(t, c, db) })
				}
			})
		}
	}
}

type database struct {
	open  opener
	cold  bool
	saver checkpoint.Saver
}

func (db *database) close(t *testing.T) {
	if closer, ok := db.saver.(io.Closer); ok {
		if err := closer.Close(); err != nil {
			t.Error(err)
		}
	}
	db.saver = nil
}

func (db *database) connect(t *testing.T) checkpoint.Saver {
	if db.cold {
		db.close(t)
	}
	if db.saver == nil {
		saver, err := db.open()
		if err != nil {
			t.Fatal(err)
		}
		db.saver = saver
	}
	return db.saver
}

func runCase(t *testing.T, c Case, db *database) {
	counts := &tally{reached: map[string]int{}}
	compile := func() (*gyre.Graph[State], error) {
		if !c.Checkpointer {
			return build(c.Graph, "", counts, nil)
		}
		return build(c.Graph, "", counts, db.connect(t))
	}
	graph, err := compile()
	if want := gyre.FaultKind(c.Expect.CompileError); want != "" {
		failure, ok := errors.AsType[*gyre.CompileError](err)
		if !ok || !slices.ContainsFunc(failure.Faults, func(f gyre.Fault) bool { return f.Kind == want }) {
			t.Fatalf("got %v, want the fault %s", err, want)
		}
		return
	}
	for i, op := range c.Ops {
		if db.cold && i > 0 {
			graph, err = compile()
		}
		if err != nil {
			t.Fatal(err)
		}
		counts.runs = map[string]int{}
		got, err := perform(t.Context(), c, op, graph, graph.Thread(t.Name()+"/"+op.Thread))
		if err != nil {
			got = Result{Error: errorKind(err), Frames: got.Frames}
		}
		got.Runs = counts.runs
		if got, want := canonical(got), canonical(c.Expect.Results[i]); got != want {
			t.Fatalf("op %d, %s (error: %v)\n got %s\nwant %s", i, op.Op, err, got, want)
		}
	}
}

func canonical(r Result) string {
	slices.Sort(r.Interrupts)
	slices.Sort(r.Next)
	for _, entry := range r.History {
		slices.Sort(entry.Next)
	}
	for _, frame := range r.Frames {
		slices.Sort(frame.Custom)
		slices.SortFunc(frame.Updates, func(a, b NodeUpdate) int { return strings.Compare(toJSON(a), toJSON(b)) })
	}
	return toJSON(r)
}

func errorKind(err error) string {
	for _, known := range []struct {
		err  error
		kind string
	}{
		{errScripted, "node"}, {gyre.ErrStepLimit, "recursion"}, {gyre.ErrConflict, "conflict"}, {gyre.ErrReducer, "reducer"},
		{gyre.ErrRoute, "bad_route"}, {gyre.ErrNotFound, "empty_input"}, {gyre.ErrNoThread, "no_checkpointer"},
		{gyre.ErrAmbiguous, "ambiguous_update"}, {gyre.ErrUnknownNode, "unknown_node"},
	} {
		if errors.Is(err, known.err) {
			return known.kind
		}
	}
	return "other: " + err.Error()
}

func perform(ctx context.Context, c Case, op Op, graph *gyre.Graph[State], thread *gyre.Thread[State]) (result Result, err error) {
	head := thread
	if op.At != nil {
		history, err := historyOf(ctx, thread)
		if err != nil {
			return result, err
		}
		thread = thread.At(history[*op.At].ID)
	}
	switch op.Op {
	case "get_state":
		snapshot, err := thread.State(ctx)
		return Result{Values: snapshot.State.values(), Next: nextOf(snapshot), Interrupts: valuesOf(snapshot.Questions)}, err
	case "history":
		history, err := historyOf(ctx, thread)
		for _, s := range history {
			result.History = append(result.History, Entry{s.Step, string(s.Source), s.State.values(), nextOf(s)})
		}
		return result, err
	case "update_state":
		_, err := thread.EditAs(ctx, nodeName(op.AsNode), op.Update.writes)
		return result, err
	}

	options, err := optionsFor(ctx, op, head)
	if err != nil {
		return result, err
	}
	var input func(*State) gyre.Update
	if op.Input != nil {
		input = op.Input.writes
	}
	var out State
	switch threadless := !c.Checkpointer && input != nil; {
	case op.Op == "invoke" && threadless:
		out, err = graph.Invoke(ctx, State{}, append(options, gyre.Input(input))...)
	case op.Op == "invoke":
		out, err = thread.Invoke(ctx, input, options...)
	case threadless:
		result.Frames, err = framesOf(c.Graph, graph.Stream(ctx, State{}, append(options, gyre.Input(input))...))
	default:
		result.Frames, err = framesOf(c.Graph, thread.Stream(ctx, input, options...))
	}
	if paused, ok := errors.AsType[*gyre.Paused](err); ok {
		result.Interrupts, err = valuesOf(paused.Questions), nil
	}
	result.Values = out.values()
	return result, err
}

func optionsFor(ctx context.Context, op Op, thread *gyre.Thread[State]) ([]gyre.RunOption, error) {
	options := []gyre.RunOption{gyre.Events(gyre.ValueEvents | gyre.UpdateEvents | gyre.CustomEvents), gyre.AlsoRun(op.Goto...)}
	if op.Limit > 0 {
		options = append(options, gyre.StepLimit(op.Limit))
	}
	if op.Update != nil {
		options = append(options, gyre.Input(op.Update.writes))
	}
	if op.Resume == nil && op.ResumeMap == nil {
		return options, nil
	}
	snapshot, err := thread.State(ctx)
	for _, question := range snapshot.Questions {
		if op.Resume != nil {
			options = append(options, gyre.Answer(question.ID, *op.Resume))
		} else if answer, ok := op.ResumeMap[fromJSON[string](string(question.Value))]; ok {
			options = append(options, gyre.Answer(question.ID, answer))
		}
	}
	return options, err
}

func historyOf(ctx context.Context, thread *gyre.Thread[State]) (history []gyre.Snapshot[State], err error) {
	for snapshot, err := range thread.History(ctx) {
		if err != nil {
			return nil, err
		}
		history = append(history, snapshot)
	}
	return history, nil
}

func nextOf(s gyre.Snapshot[State]) []string {
	if slices.Equal(s.Next, []string{gyre.Start}) {
		return []string{"START"}
	}
	return s.Next
}

func valuesOf(questions []gyre.Question) (values []string) {
	for _, question := range questions {
		values = append(values, fromJSON[string](string(question.Value)))
	}
	return values
}

func framesOf(g Graph, events func(func(gyre.Event, error) bool)) (frames []Frame, err error) {
	var open Frame
	for event, failure := range events {
		switch data := event.Data.(type) {
		case string:
			open.Custom = append(open.Custom, data)
		case gyre.NodeUpdate:
			update := NodeUpdate{Node: data.Node}
			if !slices.ContainsFunc(g.Nodes, func(n Node) bool { return n.Name == data.Node && n.Graph != nil }) {
				update.Update = updateOf(data.Writes)
			}
			open.Updates = append(open.Updates, update)
		case gyre.Values[State]:
			open.Values = new(data.State.values())
			frames, open = append(frames, open), Frame{}
		}
		err = failure
	}
	if len(open.Custom)+len(open.Updates) > 0 {
		frames = append(frames, open)
	}
	return frames, err
}

func updateOf(writes gyre.Writes) *Update {
	members := map[string]any{}
	var overwritten []string
	for _, w := range writes {
		members[w.Field] = w.Value
		if messages, ok := w.Value.(chat.Messages); ok {
			members[w.Field] = messagesOut(messages)
		}
		if w.Overwrite {
			overwritten = append(overwritten, w.Field)
		}
	}
	members["overwrite"] = overwritten
	return new(fromJSON[Update](toJSON(members)))
}
