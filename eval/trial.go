package eval

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/uid"
	"github.com/gyregraph/gyre/store"
)

// maxKeptText is how many characters of an answer, error or reason a result keeps.
const maxKeptText = 20_000

// A trial takes one case to its result. The thread keeps the finished steps, and the
// result is stored after each model or tool call, so a killed trial forgets neither.
type trial struct {
	runner *runner

	mu      sync.Mutex // guards the rest while the graph or a scorer runs
	result  *storedResult
	counted time.Time // how far the latency has been counted; zero unless the graph runs
	saveErr error
}

// reconcile drops what no longer holds of a stored result, and reports whether there is work to do.
func (t *trial) reconcile(c Case, index int) bool {
	config := t.runner.config
	result := t.result
	outdated := result.Index != index
	if !sameCase(result.Case, c) {
		result.Scores = nil
		outdated = true
	}
	result.Case = c
	result.Index = index
	if config.Retry && result.Status == Failed {
		result.Status = Running
		result.Scores = nil
	}
	kept := map[string]Score{}
	for _, scorer := range config.Scorers {
		score, ok := result.Scores[scorer.Name]
		switch {
		case !scorer.applies(c):
		case !ok, score.Failed && config.Retry:
			outdated = true
		default:
			kept[scorer.Name] = score
		}
	}
	outdated = outdated || !maps.Equal(kept, result.Scores)
	result.Scores = kept
	return outdated || result.Status == Running
}

// complete runs and scores the case. A failure of the graph or of a scorer is part of
// the result. The error is one of storage, or that of the context.
func (t *trial) complete(ctx context.Context) error {
	if t.result.Thread == "" {
		if err := t.begin(ctx); err != nil {
			return err
		}
	}
	input, err := t.runner.target.values(t.result.Case)
	if err != nil {
		return err
	}
	state, err := t.lastState(ctx, input)
	if err != nil {
		return err
	}
	out := Output{State: state, Answer: answerIn(state, input)}
	for _, call := range t.result.Calls {
		out.Tools = append(out.Tools, call.Tool)
	}
	if t.result.Status == Done {
		t.result.Answer = clip(out.Answer)
	}
	if err := t.scoreAll(ctx, out); err != nil {
		return err
	}
	return t.save(ctx)
}

// begin gives the case a thread, which a later run can find.
func (t *trial) begin(ctx context.Context) error {
	t.result.Thread = uid.Ordered()
	return t.runner.db.Store().PutMany(ctx, []store.Entry{
		{Namespace: entriesNamespace(t.runner.config.Name), Key: t.result.Thread, Value: struct{}{}},
		{Namespace: ledger.ItemNamespace, Key: t.result.Thread, Value: t.result},
	})
}

// lastState runs the graph unless that is over, and returns the state if the case is done.
func (t *trial) lastState(ctx context.Context, input json.RawMessage) (json.RawMessage, error) {
	thread := t.runner.target.Thread(t.result.Thread)
	switch t.result.Status {
	case Running:
		return t.run(ctx, thread, input)
	case Done:
		head, err := thread.State(ctx)
		return head.State, err
	}
	return nil, nil
}

func (t *trial) run(ctx context.Context, thread *gyre.Thread[json.RawMessage], input json.RawMessage) (json.RawMessage, error) {
	update, err := t.runner.target.Input(input)
	if err != nil {
		return nil, err
	}
	limited, cancel := context.WithTimeout(ctx, t.runner.config.Timeout)
	defer cancel()
	t.counted = time.Now()
	state, err := t.stream(t.metered(limited, &t.result.Spent), thread, update)
	t.countLatency()
	t.counted = time.Time{}
	if err != nil && ctx.Err() != nil {
		return nil, ctx.Err()
	}

	paused, isPause := errors.AsType[*gyre.Paused](err)
	switch {
	case err == nil:
		t.end(Done, "")
	case isPause:
		t.end(Paused, paused.Error())
	case limited.Err() != nil:
		t.end(Failed, fmt.Sprintf("it took longer than %v", t.runner.config.Timeout))
	default:
		t.end(Failed, err.Error())
	}
	return state, t.list(context.WithoutCancel(ctx))
}

func (t *trial) end(status Status, reason string) {
	t.result.Status = status
	t.result.Error = clip(reason)
}

func (t *trial) countLatency() {
	if !t.counted.IsZero() {
		now := time.Now()
		t.result.Latency += now.Sub(t.counted)
		t.counted = now
	}
}

// stream runs the thread, notes its tool calls, and returns its last state.
func (t *trial) stream(ctx context.Context, thread *gyre.Thread[json.RawMessage], input func(*json.RawMessage) gyre.Update) (json.RawMessage, error) {
	// With a run id, the same call starts the thread, continues it, or returns its last state.
	options := []gyre.RunOption{gyre.RunID(t.result.Thread), gyre.WaitIfBusy(), gyre.Events(gyre.ToolEvents | gyre.ResultEvents)}
	var state json.RawMessage
	for event, err := range thread.Stream(ctx, input, options...) {
		if err != nil {
			return nil, err
		}
		switch data := event.Data.(type) {
		case gyre.Result[json.RawMessage]:
			state = data.State
		case agent.ToolStart:
			call := toolCall{Tool: data.Call.Name, Task: event.Path[len(event.Path)-1].ID}
			t.note(ctx, func() { t.addCall(call) })
		}
	}
	return state, nil
}

// metered returns a context whose model calls are added to spent.
func (t *trial) metered(ctx context.Context, spent *Spending) context.Context {
	return chat.WithInterceptor(ctx, func(ctx context.Context, model chat.Model, req chat.Request, next chat.GenerateFunc) (chat.Message, error) {
		reply, err := next(ctx, model, req)
		t.note(ctx, func() { spent.add(t.spendingOn(model, reply)) })
		return reply, err
	})
}

// note changes the result and stores it. A failure to do so is kept for the last save.
func (t *trial) note(ctx context.Context, change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
	t.countLatency()
	t.saveErr = t.save(ctx)
	if !t.counted.IsZero() {
		t.counted = time.Now() // storing the result is no part of the graph's latency
	}
}

func (t *trial) spendingOn(model chat.Model, reply chat.Message) Spending {
	name := chat.Describe(model).Model
	if reply.Response != nil {
		name = cmp.Or(name, reply.Response.Model)
	}
	cost, priced := t.runner.config.Prices.Cost(name, reply.Usage())
	if !priced {
		return Spending{Calls: 1, Usage: reply.Usage(), Unpriced: 1}
	}
	return Spending{Calls: 1, Usage: reply.Usage(), Cost: cost}
}

// addCall counts a call once, even if a pause or a crash makes it start again.
func (t *trial) addCall(call toolCall) {
	if !slices.Contains(t.result.Calls, call) {
		t.result.Calls = append(t.result.Calls, call)
	}
}

// scoreAll gives the result the scores that it lacks.
func (t *trial) scoreAll(ctx context.Context, out Output) error {
	for _, scorer := range t.runner.config.Scorers {
		if _, scored := t.result.Scores[scorer.Name]; scored || !scorer.applies(t.result.Case) {
			continue
		}
		if t.result.Status != Done {
			t.result.Scores[scorer.Name] = Score{}
			continue
		}
		callsBefore := t.result.Scoring.Calls
		score, err := t.score(ctx, scorer, out)
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			score = Score{Reason: err.Error(), Failed: true}
		}
		score.Reason = clip(score.Reason)
		t.result.Scores[scorer.Name] = score
		if t.result.Scoring.Calls > callsBefore { // it was paid for, so it must not be lost
			t.saveErr = t.save(ctx)
		}
	}
	return nil
}

// score calls a scorer, and makes an error of a panic or of a score out of range.
func (t *trial) score(ctx context.Context, scorer Scorer, out Output) (score Score, err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &gyre.PanicError{Value: value}
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, t.runner.config.Timeout)
	defer cancel()
	score, err = scorer.Score(t.metered(ctx, &t.result.Scoring), t.result.Case, out)
	if inRange := score.Value >= 0 && score.Value <= 1; err == nil && !inRange {
		err = fmt.Errorf("the score %v is not between 0 and 1", score.Value)
	}
	return score, err
}

// save stores the result even after ctx has ended, since it tells of what was paid for.
func (t *trial) save(ctx context.Context) error {
	if t.saveErr != nil {
		return t.saveErr
	}
	err := t.runner.db.Store().Put(context.WithoutCancel(ctx), ledger.ItemNamespace, t.result.Thread, t.result)
	if err != nil {
		return fmt.Errorf("storing the result of case %q: %w", t.result.Case.ID, err)
	}
	return nil
}

var threadStatuses = map[Status]ledger.ThreadStatus{
	Done:   ledger.ThreadIdle,
	Failed: ledger.ThreadError,
	Paused: ledger.ThreadInterrupted,
}

// list adds the thread to those that a server on this database shows.
func (t *trial) list(ctx context.Context) error {
	id := t.result.Thread
	threads := ledger.For(t.runner.db, id)
	if threads == nil {
		return nil
	}
	name := t.runner.config.Name
	metadata, err := codec.Marshal(map[string]string{
		"title":      name + ": " + t.result.Case.ID,
		"evaluation": name,
		"case":       t.result.Case.ID,
	})
	if err != nil {
		return err
	}
	now := time.Now()
	entry := &ledger.Thread{ID: id, Metadata: metadata, Status: ledger.ThreadIdle, Created: now, Updated: now, StateUpdated: now}
	return threads.Change(ctx, id, entry, func(thread *ledger.Thread, _ ledger.Tx) error {
		thread.Graph = t.runner.target.Name()
		thread.Status = threadStatuses[t.result.Status]
		thread.Updated = now
		thread.StateUpdated = now
		return nil
	})
}

// clip makes any text fit to be stored.
func clip(text string) string {
	return strings.ToValidUTF8(fmt.Sprintf("%.*s", maxKeptText, text), "\ufffd")
}
