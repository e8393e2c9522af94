package gyretest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/calls"
	"github.com/gyregraph/gyre/internal/engine"
	"github.com/gyregraph/gyre/internal/hosting"
	"github.com/gyregraph/gyre/internal/journal"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// ErrDiffers means that a graph did not do what the record says.
var ErrDiffers = errors.New("the replay differs from the record")

// A ReplayOption configures [Replay].
type ReplayOption func(*player)

// RunTools runs the tools with these names, or without names all of them, and
// compares their results with the record.
func RunTools(names ...string) ReplayOption {
	return func(p *player) {
		p.runsAll = p.runsAll || len(names) == 0
		for _, name := range names {
			p.runs[name] = true
		}
	}
}

// SkipTools answers for these tools from the record, even if they call a graph.
func SkipTools(names ...string) ReplayOption {
	return func(p *player) {
		for _, name := range names {
			p.runs[name] = false
		}
	}
}

// IgnoreText leaves what matches a pattern out of all comparisons.
func IgnoreText(pattern *regexp.Regexp) ReplayOption {
	return func(p *player) { p.ignored = append(p.ignored, pattern) }
}

// IgnoreFields leaves these fields, by their JSON names, out when states are compared.
func IgnoreFields(names ...string) ReplayOption {
	return func(p *player) { p.ignoredFields = append(p.ignoredFields, names...) }
}

// The threads of a replay's own saver. A graph may quote its thread's id, which is most often a UUID.
const (
	recordedThread = "recorded"
	replayedThread = "00000000-0000-4000-8000-00000000beef"
)

// Replay runs a graph against a thread that was kept with [gyre.Record], and
// exported to a file. It gives the graph the thread's inputs, edits, posts, answers
// and signals again, and nothing waits for a deadline. No model is called.
//
// Tools answer from the record too, with their updates. Only those that called a
// graph run, so that sub-agents are replayed as well. Nodes and tasks always run.
// Settings are not recorded, so put those that matter in ctx.
//
// The error wraps [ErrDiffers] and shows the first request, result, question or
// state that differs. A thread that has branches is replayed along its newest.
func Replay(ctx context.Context, graph gyre.Hostable, file string, options ...ReplayOption) error {
	saver := checkpoint.NewMemory()
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	script, err := openScript(ctx, saver, data)
	if err != nil {
		return fmt.Errorf("replaying %s: %w", file, err)
	}
	g, err := graph.JSON().With(gyre.WithSaver(saver), gyre.Record())
	if err != nil {
		return err
	}
	r := &replay{
		player:  &player{script: script, runs: map[string]bool{}},
		graph:   g,
		thread:  engine.Thread{Program: hosting.Program(g).(*engine.Program), ID: replayedThread},
		saver:   saver,
		journal: journal.NewThreads(saver),
	}
	r.comparer = comparer{origin: origin{idsIn(data), script.first, script.last}, agreed: map[[2]uint64]bool{}}
	r.post = func(writes []threadlog.Write) error { return r.thread.Post(ctx, engine.Sender{}, bodyOf(writes)) }
	for _, option := range options {
		option(r.player)
	}
	played := chat.WithInterceptor(ctx, r.generate)
	played = calls.WithToolPlayer(played, r.callTool)
	played = engine.WithCachePlayer(played, r.lookUp)
	for i, s := range script.scenes {
		if err := r.play(played, s); err != nil {
			return fmt.Errorf("replaying %s, part %d of %d (%v): %w", file, i+1, len(script.scenes), s, err)
		}
	}
	return nil
}

func openScript(ctx context.Context, saver checkpoint.Saver, export []byte) (*script, error) {
	if err := threadlog.Import(ctx, saver, recordedThread, bytes.NewReader(export)); err != nil {
		return nil, err
	}
	s, err := readScript(ctx, saver)
	if err == nil && s.start != nil {
		err = threadlog.Seed(ctx, saver, replayedThread, s.start)
	}
	return s, err
}

// A replay takes a new thread through the scenes of a script.
type replay struct {
	*player
	graph   *gyre.Graph[json.RawMessage]
	thread  engine.Thread
	saver   checkpoint.Saver
	journal *journal.Threads
	// head is the new thread's as of the last call of position, and written what its tasks have written in this scene.
	head    threadlog.Loaded
	written writeLog
}

// A position is where the new thread stands.
type position struct {
	step  int
	idle  bool
	waits []wait
}

// A wait is a task that waits for an answer, a signal or a moment.
type wait struct {
	address  []string
	question *threadlog.Question
}

// position reads the new thread's latest rows.
func (r *replay) position(ctx context.Context) (position, error) {
	for record, err := range r.head.Follow(ctx, r.saver, replayedThread, math.MaxUint32) {
		if err != nil {
			return position{}, err
		}
		r.written.add(record)
	}
	at := position{step: beforeFirstStep, idle: true}
	if graph := r.head.Graph; graph != nil {
		at.step = graph.Checkpoint.Step
		at.idle = len(graph.Checkpoint.Next) == 0
	}
	for address, q := range r.head.Pending() {
		at.waits = append(at.waits, wait{address, q})
	}
	return at, nil
}

// play does what a scene's caller did, runs the graph as far as it ran then, and compares.
func (r *replay) play(ctx context.Context, s *scene) error {
	at, err := r.position(ctx)
	if err != nil {
		return err
	}
	r.scene = s
	r.mayEnd = false
	r.written = writeLog{}
	if err := r.act(ctx, s, at); err != nil {
		return err
	}
	if err := r.postAll(s.firstPosts); err != nil {
		return err
	}
	if err := r.proceed(ctx, s, at.step+s.steps); err != nil {
		return err
	}
	if err := r.checkAllUsed(); err != nil {
		return err
	}
	// Reading both states after every turn would take time that grows with the square of their
	// number. The same writes make the same state, unless a reducer has changed, which the last turn shows.
	sameWrites := slices.EqualFunc(s.written.steps, r.written.steps, func(recorded, replayed map[string][]threadlog.Write) bool {
		return r.same(encode(recorded), encode(replayed))
	})
	if !s.finished() || sameWrites && s != r.script.lastFinished() {
		return nil
	}
	return r.compareStates(ctx, s)
}

// act gives the thread a scene's input, edit or update, and runs no node.
func (r *replay) act(ctx context.Context, s *scene, at position) error {
	c := s.first
	stop := make(chan struct{})
	close(stop)
	config := &engine.RunConfig{Drain: stop}
	var input engine.Body
	switch s.action {
	case resuming:
		return nil
	case editing:
		_, err := r.thread.Edit(ctx, c.As, bodyOf(c.Edit), c.By)
		return err
	case giving:
		if len(c.Edit) > 0 { // posts that waited for this turn
			if err := r.post(c.Edit); err != nil {
				return err
			}
		}
		input = bodyOf(c.Input)
	case updating:
		config.Updates = []engine.Body{bodyOf(c.Edit)}
		config.AlsoRun = s.alsoRun
		for _, m := range r.match(at.waits, s.answersWithUpdate) {
			config.Answers = append(config.Answers, engine.Answer{ID: m.question.ID, Value: m.answer.note.Value})
		}
	}
	err := r.run(ctx, input, config)
	if errors.Is(err, gyre.ErrDrained) {
		return nil
	}
	return err
}

// proceed continues the thread until it has ended, or has come to the step in
// which the recorded one stopped and has done as much of that.
func (r *replay) proceed(ctx context.Context, s *scene, lastStep int) error {
	var before position
	var usedBefore int
	var stopped error // how the latest run ended
	for runs := 0; ; runs++ {
		at, err := r.position(ctx)
		if err != nil {
			return err
		}
		atEnd := !s.finished() && at.step >= lastStep
		if at.idle || atEnd && (!s.begun || at.step > lastStep && runs > 0 && before.step >= lastStep) {
			return nil
		}
		answered, err := r.answer(ctx, s, at.waits)
		if err != nil {
			return err
		}
		// A recorded failure that was used up is got past by continuing, as it was then.
		paused := isPaused(stopped)
		goesOn := runs == 0 || answered || paused && len(at.waits) == 0 || !paused && r.used > usedBefore
		switch {
		case goesOn:
		case atEnd || paused && !s.finished():
			return nil
		default:
			return errors.Join(fmt.Errorf("%w: the run stopped, and the recorded one went on", ErrDiffers), stopped)
		}

		before = at
		usedBefore = r.used
		r.mayEnd = atEnd
		config := new(engine.RunConfig)
		config.BreakBefore = s.next()
		if atEnd {
			config.BreakAfter = s.next()
		}
		stopped = r.run(ctx, nil, config)
		if err := errors.Join(r.difference, ctx.Err()); err != nil {
			return err
		}
	}
}

func isPaused(err error) bool {
	_, paused := errors.AsType[*gyre.Paused](err)
	return paused
}

// run takes a turn without the graph's own breakpoints, which the recorded thread has passed.
func (r *replay) run(ctx context.Context, input engine.Body, config *engine.RunConfig) error {
	config.BreakBefore = append([]string{}, config.BreakBefore...)
	config.BreakAfter = append([]string{}, config.BreakAfter...)
	return r.thread.Run(ctx, input, config, func(engine.StateRef) error { return nil })
}

// answer gives the tasks that wait what they got in the scene, and reports whether there was any.
// It writes to the journal itself, since no caller may end a sleep or a deadline early.
func (r *replay) answer(ctx context.Context, s *scene, waits []wait) (bool, error) {
	var notes []threadlog.Note
	for _, m := range r.match(waits, s.answers) {
		note := *m.answer.note
		note.Path = m.address
		notes = append(notes, note)
	}
	if len(notes) == 0 {
		return false, r.checkAllAsked(waits)
	}
	session, err := r.journal.Open(ctx, replayedThread, "", false)
	if err != nil {
		return false, err
	}
	head, err := session.Head()
	if err == nil {
		session.Begin(head)
		err = session.Write(nil, notes...)
	}
	return true, errors.Join(err, session.Close(journal.Paused))
}

// compareStates reads both states through today's graph, so that its upgrades and defaults apply to both.
func (r *replay) compareStates(ctx context.Context, s *scene) error {
	recorded, err := r.graph.Thread(recordedThread).At(s.last.ID.String()).State(ctx)
	if err != nil {
		return err
	}
	replayed, err := r.graph.Thread(replayedThread).State(ctx)
	if err != nil {
		return err
	}
	want := r.withoutIgnored(recorded.State)
	got := r.withoutIgnored(replayed.State)
	if !r.same(want, got) {
		return r.differs("the state at the end", want, got)
	}
	return nil
}

func (r *replay) withoutIgnored(state json.RawMessage) json.RawMessage {
	var fields map[string]json.RawMessage
	if len(r.ignoredFields) == 0 || json.Unmarshal(state, &fields) != nil {
		return state
	}
	for _, name := range r.ignoredFields {
		delete(fields, name)
	}
	return encode(fields)
}

func bodyOf(writes []threadlog.Write) engine.Body {
	return engine.StoredUpdate(&threadlog.Note{Writes: writes})
}
