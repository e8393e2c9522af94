package middleware_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/internal/agenttest"
	"github.com/gyregraph/gyre/agent/middleware"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/tool"
)

func TestRetryTools(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ids []string
		flaky := agenttest.Simple("flaky", func(ctx context.Context) (string, error) {
			if ids = append(ids, gyre.TaskID(ctx)); len(ids) == 3 {
				return "at last", nil
			}
			return "", fmt.Errorf("failure %d", len(ids))
		})
		model := chattest.New(agenttest.Calls("flaky", `{"a":1}`), agenttest.Calls("flaky", ""), agenttest.Calls("flaky", ""), ok)
		retry := middleware.RetryTools(gyre.RetryPolicy{Backoff: time.Minute, Factor: 1})
		start := time.Now()
		out, err := agenttest.Thread[state](t, agent.Config{Model: model, Tools: tool.Set{flaky}, Middleware: use(retry)})().Invoke(t.Context(), say("go"))
		agenttest.Expect(t, out.Messages, err, "go | flaky() | !*invalid arguments* | flaky() | =at last | flaky() | !Error: failure 6 | ok")
		if took := time.Since(start); took < 4*time.Minute || took > 5*time.Minute || len(slices.Compact(ids)) != 2 {
			t.Errorf("took %v, with the task IDs %q", took, ids)
		}
	})
}

// failing returns a model that says "partly" if told to, fails with each error
// in turn and then answers, and the count of its calls.
func failing(partly bool, errs ...error) (chat.Model, *int) {
	calls := 0
	return chattest.Func(func(context.Context, chat.Request) (chat.Message, error) {
		switch calls++; {
		case calls > len(errs):
			return ok, nil
		case partly:
			return chat.Assistant("partly"), errs[calls-1]
		}
		return chat.Message{}, errs[calls-1]
	}), &calls
}

func TestRetryModel(t *testing.T) {
	wait := func(d time.Duration) error { return &chat.Error{Kind: chat.ErrRateLimit, RetryAfter: d} }
	for name, c := range map[string]struct {
		errs    []error
		calls   int
		want    error
		atLeast time.Duration
	}{
		"recovers":        {errs: []error{chat.ErrStalled, wait(time.Minute)}, calls: 3, atLeast: time.Minute},
		"gives up":        {errs: slices.Repeat([]error{chat.ErrUnavailable}, 3), calls: 3, want: chat.ErrUnavailable},
		"bad key":         {errs: []error{chat.ErrKey}, calls: 1, want: chat.ErrKey},
		"come back later": {errs: []error{wait(time.Hour)}, calls: 1, want: chat.ErrRateLimit},
	} {
		synctest.Test(t, func(t *testing.T) {
			model, calls := failing(false, c.errs...)
			start := time.Now()
			_, err := agenttest.Thread[state](t, agent.Config{Model: model, Middleware: use(middleware.RetryModel(gyre.RetryPolicy{}))})().Invoke(t.Context(), say("go"))
			if !errors.Is(err, c.want) || *calls != c.calls || time.Since(start) < c.atLeast {
				t.Errorf("%s: %d calls in %v: %v", name, *calls, time.Since(start), err)
			}
		})
	}
}

func TestNoTextIsShownTwice(t *testing.T) {
	for _, m := range use(middleware.RetryModel(gyre.RetryPolicy{Backoff: 1}), middleware.Fallback(chattest.New(ok))) {
		model, _ := failing(true, chat.ErrUnavailable, chat.ErrUnavailable)
		thread := agenttest.Thread[state](t, agent.Config{Model: model, Middleware: use(m)})
		var last error
		for _, err := range thread().Stream(t.Context(), say("go")) {
			last = err
		}
		if !errors.Is(last, chat.ErrUnavailable) {
			t.Errorf("streaming ended with %v", last)
		}
		// With nobody reading, the same failure is recovered from.
		out, err := thread().Invoke(t.Context(), say("again"))
		agenttest.Expect(t, out.Messages, err, "go | ~partly | again | ok")
	}
}

func TestFallback(t *testing.T) {
	first, firstCalls := failing(false, chat.ErrKey, chat.ErrKey)
	second, secondCalls := failing(false, chat.ErrQuota)
	review := agent.Middleware{Model: func(ctx context.Context, call agent.ModelCall, next agent.ModelFunc) (agent.Reply, error) {
		reply, err := next(ctx, call)
		if err == nil {
			_, err = gyre.Interrupt[bool](ctx, "fine?")
		}
		return reply, err
	}}
	thread := agenttest.Thread[state](t, agent.Config{Model: first, Middleware: use(review, middleware.Fallback(second))})
	if _, err := thread().Invoke(t.Context(), say("go")); !errors.Is(err, chat.ErrKey) || !errors.Is(err, chat.ErrQuota) {
		t.Fatal(err)
	}
	_, err := thread().Invoke(t.Context(), nil)
	out, err := thread().Invoke(t.Context(), nil, gyre.Answer(agenttest.Questions(t, err, 1)[0].ID, true))
	agenttest.Expect(t, out.Messages, err, "go | ok")
	if *firstCalls != 2 || *secondCalls != 2 {
		t.Errorf("%d and %d calls: resuming asked again", *firstCalls, *secondCalls)
	}
}
