package server_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/server"
)

func askStaff(ctx context.Context, s *notes) (string, error) {
	return gyre.Interrupt[string](gyre.ForRole(ctx, "staff"), s.Label)
}

func payLabel(_ context.Context, s *notes) (string, error) { return "paid " + s.Label, nil }

const (
	smallClaim = `{"assistant_id": "claim", "input": {"label": "small"}}`
	largePost  = `{"values": {"label": "large"}}`
)

func TestAPostFromBeforeADecisionWaitsForTheTurnsEnd(t *testing.T) {
	t.Parallel()
	for name, decide := range map[string]string{"role": `{"command": {"resume": "yes"}}`, "breakpoint": `{"assistant_id": "claim"}`} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			review := newBarrier()
			graph := must(chain("claim", review.step, payLabel)[0].JSON().With(gyre.BreakBefore("2")))
			if name == "role" {
				graph = chain("claim", func(ctx context.Context, s *notes) (string, error) {
					_, _ = review.step(ctx, s)
					return askStaff(ctx, s)
				}, payLabel)[0].JSON()
			}
			s := startDesk(t, newFile(t), []gyre.Hostable{graph})
			c := s.as(customer)
			thread := c.thread()
			run := c.run(thread, smallClaim)
			<-review.entered
			c.ok("POST "+thread+"/posts", largePost)
			close(review.open)
			c.ok("GET "+run+"/join", "")

			s.operator().ok("POST "+thread+"/runs/wait", decide).is(t, "log.1", `"paid small"`)
			c.until(thread, "values.label", `"large"`)
		})
	}
}

func TestAUserChangesNoFieldBetweenADecisionAndTheTurnsEnd(t *testing.T) {
	t.Parallel()
	lookup := newBarrier()
	review := func(ctx context.Context, s *notes) (string, error) {
		if s.Label == "other" {
			return "waved through", nil
		}
		return askStaff(ctx, s)
	}
	s := startDesk(t, newFile(t), chain("claim", review, lookup.step, payLabel))
	c := s.as(customer)
	thread := c.thread()
	c.ok("POST "+thread+"/runs/wait", smallClaim)
	run := s.as("acme/staff").run(thread, `{"command": {"resume": "yes"}}`)
	<-lookup.entered
	c.refused(403, "decision", "POST "+thread+"/posts", largePost)
	c.ok("POST "+run+"/cancel?wait=true", "")
	c.refused(403, "decision", "POST "+thread+"/runs", `{"command": {"update": {"label": "large"}}}`)
	s.as("acme/staff").ok("POST /threads/waiting", "").is(t, "", "[]")

	other := c.run(thread, `{"assistant_id": "claim", "input": {"label": "other"}}`)
	<-lookup.entered
	c.ok("POST "+other+"/cancel?action=rollback&wait=true", "")
	c.refused(403, "decision", "POST "+thread+"/runs", `{"command": {"update": {"label": "large"}}}`)

	close(lookup.open)
	c.ok("POST "+thread+"/runs/wait", `{"assistant_id": "claim"}`).is(t, "log.2", `"paid small"`)
	c.ok("POST "+thread+"/posts", largePost)
}

func TestARoleAnswersARunningThreadOnlyIfNoPostWouldChangeIt(t *testing.T) {
	t.Parallel()
	for _, posts := range []bool{true, false} {
		early, sibling, later := newBarrier(), newBarrier(), newBarrier()
		b := gyre.New[notes]().AddEdge(gyre.Start, "review").AddEdge(gyre.Start, "sibling").AddEdge("review", "later")
		review := func(ctx context.Context, s *notes) (string, error) {
			_, _ = early.step(ctx, s)
			return askStaff(ctx, s)
		}
		for name, step := range map[string]step{"review": review, "sibling": sibling.step, "later": later.step} {
			b.AddNode(name, func(ctx context.Context, s *notes) (gyre.Update, error) {
				_, err := step(ctx, s)
				return nil, err
			})
		}
		s := startDesk(t, newFile(t), []gyre.Hostable{must(b.Compile(gyre.WithName("claim")))})
		c := s.as(customer)
		thread := c.thread()
		c.run(thread, smallClaim)
		<-early.entered
		if posts {
			c.ok("POST "+thread+"/posts", largePost)
		}
		close(early.open)
		id, _ := c.question(thread)
		answer := `{"interrupt_id": "` + id + `", "response": "yes"}`
		if posts {
			s.as("acme/staff").refused(409, "a post would change", "POST "+thread+"/answers", answer)
			continue
		}
		s.as("acme/staff").ok("POST "+thread+"/answers", answer)
		close(sibling.open)
		<-later.entered
		c.refused(403, "decision", "POST "+thread+"/posts", largePost)
	}
}

func TestACronHasTheRoleThatItsOwnerHasNow(t *testing.T) {
	t.Parallel()
	var role atomic.Value
	var failure atomic.Pointer[error]
	findRole := func(context.Context, string) (server.Role, error) {
		if err := failure.Swap(nil); err != nil {
			return server.Role{}, *err
		}
		return server.Role{Name: role.Load().(string)}, nil
	}
	host := &manual{}
	graphs := chain("who", func(ctx context.Context, _ *notes) (string, error) { return "as " + gyre.CallerRole(ctx), nil })
	c := start(t, newFile(t), graphs, server.Authenticate(byHeader), server.Roles(findRole), host.option()).as("ada")
	role.Store("staff")
	thread := c.thread()
	cron := c.ok("POST "+thread+"/runs/crons", `{"assistant_id": "who", "input": {}, "schedule": "0 0 1 1 *"}`).text("cron_id")

	for year, name := range []string{"staff", ""} {
		role.Store(name)
		at := time.Now().AddDate(2*year+2, 0, 0)
		failure.Store(new(errors.New("the directory is away")))
		if _, err := host.Fire(t.Context(), cron, at); err == nil {
			t.Error("the tick did not wait for the role")
		}
		must(host.Fire(t.Context(), cron, at))
		must(host.Advance(t.Context(), idOf(thread)))
	}
	c.ok("GET "+thread, "").is(t, "values.log", `["as staff", "as "]`)
}

func TestAUsersWebhookGetsOnlyAnErrorsID(t *testing.T) {
	t.Parallel()
	reports := make(chan doc, 10)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		reports <- doc(must(io.ReadAll(r.Body)))
	}))
	defer receiver.Close()
	fails := chain("fails", func(ctx context.Context, s *notes) (string, error) {
		if s.Label == "later" {
			if err := gyre.Sleep(ctx, 50*time.Millisecond); err != nil {
				return "", err
			}
		}
		return "", errors.New("dial hunter2")
	})
	s := startDesk(t, newFile(t), fails, server.AllowWebhooks(receiver.Listener.Addr().String()))
	failureFor := func(c client, label string) string {
		c.run(c.thread(), fmt.Sprintf(`{"assistant_id": "fails", "input": {"label": %q}, "webhook": %q}`, label, receiver.URL))
		for {
			if report := <-reports; report.text("status") == "error" {
				return string(report)
			}
		}
	}
	for _, label := range []string{"now", "later"} {
		if report := failureFor(s.as(customer), label); strings.Contains(report, "hunter2") || !strings.Contains(report, "error id") {
			t.Errorf("%s: the user's webhook got %s", label, report)
		}
		if report := failureFor(s.operator(), label); !strings.Contains(report, "hunter2") {
			t.Errorf("%s: the operator's webhook got %s", label, report)
		}
	}
}

func TestErasureGoesByWhoseThreadItIs(t *testing.T) {
	t.Parallel()
	s := startDesk(t, newFile(t), chain("claim", askStaff))
	c := s.as(customer)
	thread := c.thread()
	c.ok("POST "+thread+"/runs/wait", smallClaim)
	s.as("acme/staff").ok("POST "+thread+"/runs/wait", `{"command": {"resume": "the staff's words"}}`)
	history := c.ok("GET "+thread+"/history", "")

	same(t, server.EraseUser(t.Context(), s.db, "acme/staff"), nil)
	same(t, c.ok("GET "+thread+"/history", "").get(""), history.get(""))
	same(t, server.EraseUser(t.Context(), s.db, customer), nil)
	s.operator().refused(404, "not found", "GET "+thread+"/history", "")
}

func TestAUserDoesNotPassTheBreakpointOfAGraphThatANodeInvokes(t *testing.T) {
	t.Parallel()
	for _, breakpoint := range []gyre.CompileOption{gyre.BreakBefore("2"), gyre.BreakAfter("1")} {
		inner := must(chain("inner", say("checked"), ask)[0].(*gyre.Graph[notes]).With(breakpoint))
		s := startDesk(t, newFile(t), chain("claim", func(ctx context.Context, _ *notes) (string, error) {
			out, err := inner.Invoke(ctx, notes{})
			return strings.Join(out.Log, " "), err
		}))
		c := s.as(customer)
		thread := c.thread()
		wait := "POST " + thread + "/runs/wait"
		const goOn = `{"assistant_id": "claim"}`
		c.ok(wait, smallClaim)
		c.ok(wait, goOn).is(t, "__interrupt__", "null")
		c.ok("GET "+thread, "").is(t, "status", `"interrupted"`)

		s.as("acme/editor").ok(wait, goOn).is(t, "__interrupt__.0.value", `"?"`)
		c.ok(wait, `{"command": {"resume": "paid"}}`).is(t, "log", `["checked paid"]`)
	}
}
