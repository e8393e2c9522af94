//go:build unix

package temporal_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/robfig/cron/v3"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/taskqueue/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/testenv"
	"github.com/gyregraph/gyre/postgres"
	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/server/internal/executor"
	"github.com/gyregraph/gyre/server/temporal"
	"github.com/gyregraph/gyre/server/temporal/internal/rig"
)

// A site is a new database, whose servers all run in this process.
type site struct {
	t       *testing.T
	url     string
	db      *postgres.DB
	client  client.Client
	journal journal
}

func newSite(t *testing.T) *site {
	t.Parallel()
	testenv.Temporal(t)
	s := &site{t: t, url: testenv.Postgres(t), journal: journal(filepath.Join(t.TempDir(), "journal"))}
	shared.Do(func() { shared.Temporal, shared.err = rig.StartTemporal(context.Background()) })
	check(t, shared.err)
	s.db, s.client = must(postgres.Open(t.Context(), s.url)), must(rig.Dial(t.Context(), shared.Addr))
	t.Cleanup(func() {
		s.client.Close()
		check(t, s.db.Close())
	})
	return s
}

// A dispatcher is what [temporal.New] seals.
type dispatcher interface {
	executor.Executor
	executor.Notifier
}

func (s *site) executor(options ...temporal.Option) dispatcher {
	return executor.Unseal(temporal.New(s.client, s.db, options...)).(dispatcher)
}

func (s *site) serve(e executor.Executor, options ...server.Option) (api, *server.Server) {
	options = append(options, server.WithExecutor(executor.Seal(e)), server.Logger(slog.New(slog.DiscardHandler)))
	srv := must(server.New(s.db, s.journal.graphs(), options...))
	web := httptest.NewServer(srv)
	s.t.Cleanup(func() {
		check(s.t, srv.Shutdown(s.t.Context())) // which has ended
		web.Close()
	})
	return api(web.URL), srv
}

func (s *site) start(options ...temporal.Option) api {
	a, _ := s.serve(s.executor(options...))
	return a
}

// name returns what a thread or a cron is called in Temporal.
func (s *site) name(kind, id string) string {
	return fmt.Sprintf("gyre/%s.public/%s/%s", s.db.Config().ConnConfig.Database, kind, id)
}

// history returns the events of a workflow's latest execution.
func (s *site) history(id string) (events []*history.HistoryEvent) {
	for all := s.client.GetWorkflowHistory(s.t.Context(), id, "", false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); all.HasNext(); {
		event, err := all.Next()
		if err != nil {
			break // it has not started
		}
		events = append(events, event)
	}
	return events
}

func (s *site) count(id string, kind enums.EventType) (n int) {
	for _, event := range s.history(id) {
		if event.EventType == kind {
			n++
		}
	}
	return n
}

func (s *site) awaitEvent(id string, kind enums.EventType) {
	s.t.Helper()
	eventually(s.t, fmt.Sprint(id, " has the event ", kind), func() bool { return s.count(id, kind) > 0 })
}

func (s *site) awaitStarts(n int) {
	s.t.Helper()
	eventually(s.t, fmt.Sprint(n, " steps have begun"), func() bool { return len(s.journal.read()) >= n })
}

func TestARunIsOneActivityAndLeavesOnlyIDs(t *testing.T) {
	s := newSite(t)
	a := s.start()
	thread := a.ok(t, "POST /threads", "{}")
	if log := a.ok(t, "POST "+thread.threadPath()+"/runs/wait", order(job{Label: "confidential"})).Log; len(log) != stepCount {
		t.Fatalf("the log is %q", log)
	}
	id := s.name("thread", thread.Thread)
	s.awaitEvent(id, enums.EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED)
	if text := fmt.Sprint(s.history(id)); strings.Contains(text, "confidential") || !strings.Contains(text, `\"`+thread.Thread) {
		t.Errorf("the history's payloads should have the id and not the state: %s", text)
	}
	// There is one signal, unless the machine is so slow that the sweep sends another.
	if n := s.count(id, enums.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED); n == 0 || n > s.count(id, enums.EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED) {
		t.Errorf("the run took %d activities", n)
	}
}

// forgetful is a process that dies each time between storing something and telling Temporal.
type forgetful struct{ dispatcher }

func (forgetful) Wake(context.Context, executor.Work) error       { return nil }
func (forgetful) Reschedule(context.Context, executor.Cron) error { return nil }

func TestTheSweepFindsWhatWasNeverSignalled(t *testing.T) {
	s := newSite(t)
	s.start()
	a, _ := s.serve(forgetful{s.executor(temporal.Slots(0))})
	created := a.ok(t, "POST /runs/crons", order(job{Label: "cron"}, `"schedule": "0 0 1 1 *"`))
	s.bringForward(created, time.Now().Add(-time.Hour))
	a.ok(t, "POST /runs/wait", order(job{Label: "run"}))
	s.awaitStarts(2 * stepCount)
	s.describe(created)
}

func TestWaitingHoldsNoSlot(t *testing.T) {
	s := newSite(t)
	a := s.start(temporal.Slots(1))
	for _, body := range []string{order(job{Nap: 3_600_000}), order(job{}, `"after_seconds": 3600`)} {
		thread := a.ok(t, "POST /threads", "{}")
		a.ok(t, "POST "+thread.threadPath()+"/runs", body)
		s.awaitEvent(s.name("thread", thread.Thread), enums.EVENT_TYPE_TIMER_STARTED)
	}
	thread := a.ok(t, "POST /threads", "{}")
	began := time.Now()
	a.ok(t, "POST "+thread.threadPath()+"/runs", order(job{Label: "short", Nap: 1000}))
	s.awaitStarts(stepCount)
	if first := s.journal.read()[0]; first.Label != "short" || first.At.Sub(began) < time.Second {
		t.Errorf("%q began after %v", first.Label, first.At.Sub(began))
	}
}

func TestWhatIsSentReachesAThreadOnAnotherMachine(t *testing.T) {
	s := newSite(t)
	s.start()
	a := s.start(temporal.Slots(0))
	thread := a.ok(t, "POST /threads", "{}").threadPath()
	logIs := func(want ...string) {
		t.Helper()
		eventually(t, fmt.Sprint("the log is ", want), func() bool { return slices.Equal(a.ok(t, "GET "+thread, "").Values.Log, want) })
	}
	a.ok(t, "POST "+thread+"/runs/wait", `{"assistant_id": "order", "input": {}}`)
	a.ok(t, "POST "+thread+"/signals", `{"name": "paid", "value": "paid"}`)
	logIs("paid")
	eventually(t, "the thread asks", func() bool { return a.ok(t, "GET "+thread, "").Status == "interrupted" })
	a.ok(t, "POST "+thread+"/runs/wait", `{"command": {"resume": "approved"}}`)
	a.ok(t, "POST "+thread+"/posts", `{"values": {"log": ["posted"]}}`)
	logIs("paid", "approved", "posted")
	s.awaitEvent(s.name("thread", path.Base(thread)), enums.EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED)
}

func TestARunOvertakesADelayedOne(t *testing.T) {
	s := newSite(t)
	a := s.start()
	thread := a.ok(t, "POST /threads", "{}")
	delayed := a.ok(t, "POST "+thread.threadPath()+"/runs", order(job{}, `"after_seconds": 3600`))
	id := s.name("thread", thread.Thread)
	s.awaitEvent(id, enums.EVENT_TYPE_TIMER_STARTED)
	a.ok(t, "POST "+thread.threadPath()+"/runs/wait", order(job{}))
	eventually(t, "the timer is set again", func() bool { return s.count(id, enums.EVENT_TYPE_TIMER_STARTED) >= 2 })
	if status := a.ok(t, "GET "+delayed.runPath(), "").Status; status != "pending" {
		t.Errorf("the delayed run is %s", status)
	}
}

func TestEachGraphHasItsOwnSlots(t *testing.T) {
	s := newSite(t)
	a := s.start(temporal.GraphSlots("steps", 2))
	var runs []reply
	for range 3 {
		runs = append(runs, a.ok(t, "POST "+a.ok(t, "POST /threads", "{}").threadPath()+"/runs", order(job{MS: 3_600_000})))
		s.awaitStarts(min(len(runs), 2))
	}
	s.awaitEvent(s.name("thread", runs[2].Thread), enums.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED)
	a.ok(t, "POST /runs/wait", `{"assistant_id": "slow", "input": {}}`)
	if n := len(s.journal.read()); n != 2 {
		t.Fatalf("%d runs began in two slots", n)
	}
	s.start(temporal.Slots(0)).ok(t, "POST "+runs[0].runPath()+"/cancel?wait=1", "")
	s.awaitStarts(3)
}

func TestUsersShareAWorkersSlots(t *testing.T) {
	s := newSite(t)
	byPath := func(r *http.Request) (string, error) { return strings.Split(r.RequestURI, "/")[1], nil }
	_, srv := s.serve(s.executor(temporal.Slots(4)), server.Authenticate(byPath))
	as := func(user string) api {
		web := httptest.NewServer(http.StripPrefix("/"+user, srv))
		t.Cleanup(web.Close)
		return api(web.URL + "/" + user)
	}
	ada := as("ada")
	var last reply
	for range 6 {
		last = ada.ok(t, "POST /runs", order(job{Label: "ada", MS: 3_600_000}))
	}
	s.awaitStarts(1)
	as("bob").ok(t, "POST /runs/wait", order(job{Label: "bob"}))
	if n := len(s.journal.read()); n != 1+stepCount {
		t.Errorf("%d steps began", n)
	}
	if text := fmt.Sprint(s.history(s.name("thread", last.Thread))); !strings.Contains(text, "fairness_key") || strings.Contains(text, `"ada`) {
		t.Errorf("the history should have a fairness key, and no identity: %s", text)
	}
	hurry.Store(s.journal, true)
	ada.ok(t, "POST /runs/cancel", `{"status": "running"}`)
	s.awaitStarts(1 + 2*stepCount)
}

func TestAGraphWithoutWorkersBlocksNoThread(t *testing.T) {
	s := newSite(t)
	a := s.start(temporal.GraphSlots("steps", 0))
	thread := a.ok(t, "POST /threads", "{}")
	a.ok(t, "POST "+thread.threadPath()+"/runs", order(job{}))
	s.awaitEvent(s.name("thread", thread.Thread), enums.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED)
	a.ok(t, "POST "+thread.threadPath()+"/runs/wait", `{"assistant_id": "slow", "input": {}, "multitask_strategy": "interrupt"}`)
	if starts := s.journal.read(); len(starts) > 0 {
		t.Errorf("a graph without slots ran: %v", starts)
	}
}

// shaky is a process whose database fails the first time that it is to execute a run.
type shaky struct {
	dispatcher
	executor.Host
	failed atomic.Bool
}

func (s *shaky) Start(host executor.Host, log *slog.Logger) error {
	s.Host = host
	return s.dispatcher.Start(s, log)
}

func (s *shaky) Advance(ctx context.Context, thread string) (executor.Work, error) {
	if !s.failed.Swap(true) {
		return executor.Work{}, errors.New("confidential")
	}
	return s.Host.Advance(ctx, thread)
}

func TestARunThatWasCutOffGoesFirst(t *testing.T) {
	s := newSite(t)
	a, _ := s.serve(&shaky{dispatcher: s.executor(temporal.Slots(1))})
	queue := func(label string, ms int, until enums.EventType) reply {
		run := a.ok(t, "POST "+a.ok(t, "POST /threads", "{}").threadPath()+"/runs", order(job{Label: label, MS: ms}))
		s.awaitEvent(s.name("thread", run.Thread), until)
		return run
	}
	id := s.name("thread", queue("cut off", 0, enums.EVENT_TYPE_ACTIVITY_TASK_FAILED).Thread)
	blocker := queue("blocker", 3_600_000, enums.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED)
	began := func(label string) int {
		return slices.IndexFunc(s.journal.read(), func(s start) bool { return s.Label == label })
	}
	eventually(t, "the blocker has the slot", func() bool { return began("blocker") >= 0 })
	for range 3 {
		queue("waiting", 0, enums.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED)
	}
	eventually(t, "the run is queued again", func() bool { return s.count(id, enums.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED) >= 2 })
	eventually(t, "its task is in the queue", func() bool {
		description, err := s.client.WorkflowService().DescribeTaskQueue(t.Context(), &workflowservice.DescribeTaskQueueRequest{
			Namespace: client.DefaultNamespace, TaskQueue: &taskqueue.TaskQueue{Name: s.name("graph", "steps")},
			TaskQueueType: enums.TASK_QUEUE_TYPE_ACTIVITY, ReportStats: true,
		})
		// On a slow machine it came back before the blocker did.
		return began("cut off") >= 0 || err == nil && description.GetStats().GetApproximateBacklogCount() >= 4
	})
	a.ok(t, "POST "+blocker.runPath()+"/cancel", "")
	s.awaitStarts(4*stepCount + 1)
	if first := began("cut off"); first < 0 || first > began("waiting") {
		t.Errorf("it did not go first: %v", s.journal.read())
	}
	if strings.Contains(fmt.Sprint(s.history(id)), "confidential") {
		t.Error("the database's error is in the history")
	}
}

func TestABusyThreadStartsANewHistory(t *testing.T) {
	s := newSite(t)
	a := s.start(temporal.Slots(0))
	thread := a.ok(t, "POST /threads", "{}")
	const runs = 90
	var last reply
	for i := range runs {
		last = a.ok(t, "POST "+thread.threadPath()+"/runs", order(job{Label: fmt.Sprint(i)}))
	}
	// A late signal may start yet another workflow, so the latest says nothing.
	id := s.name("thread", thread.Thread)
	s.awaitEvent(id, enums.EVENT_TYPE_WORKFLOW_EXECUTION_STARTED)
	first := s.history(id)[0].GetWorkflowExecutionStartedEventAttributes().GetOriginalExecutionRunId()
	s.start()
	log := a.ok(t, "GET "+last.runPath()+"/join", "").Log
	if len(log) != runs*stepCount {
		t.Fatalf("the log has %d entries", len(log))
	}
	for i, entry := range log {
		if !strings.HasPrefix(entry, fmt.Sprint(i/stepCount, ":", i%stepCount+1, ":")) {
			t.Fatalf("entry %d is %s", i, entry)
		}
	}
	info := must(s.client.DescribeWorkflow(t.Context(), id, first)).RawResponse.GetWorkflowExecutionInfo()
	if info.GetStatus() != enums.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW {
		t.Errorf("the history has grown to %d events", info.GetHistoryLength())
	}
}

func TestADrainedRunGoesOnElsewhere(t *testing.T) {
	s := newSite(t)
	_, old := s.serve(s.executor())
	a := s.start(temporal.Slots(0))
	run := a.ok(t, "POST "+a.ok(t, "POST /threads", "{}").threadPath()+"/runs", order(job{MS: 6000}))
	s.awaitStarts(1)
	check(t, old.Shutdown(t.Context()))
	if status := a.ok(t, "GET "+run.runPath(), "").Status; status != "pending" {
		t.Errorf("the drain left the run %s", status)
	}
	hurry.Store(s.journal, true)
	s.start()
	if log, starts := a.ok(t, "GET "+run.runPath()+"/join", "").Log, s.journal.read(); len(log) != stepCount || len(starts) != stepCount {
		t.Errorf("the starts %v left the log %q", starts, log)
	}
}

func (s *site) schedule(c reply) client.ScheduleHandle {
	return s.client.ScheduleClient().GetHandle(s.t.Context(), s.name("cron", c.Cron))
}

// describe waits for a cron to have a schedule.
func (s *site) describe(c reply) (description *client.ScheduleDescription) {
	eventually(s.t, "the cron has a schedule", func() bool {
		var err error
		description, err = s.schedule(c).Describe(s.t.Context())
		return err == nil
	})
	return description
}

// bringForward spares a test the wait for a cron's next minute.
func (s *site) bringForward(c reply, to time.Time) {
	conn := must(pgx.Connect(s.t.Context(), s.url))
	defer conn.Close(s.t.Context())
	must(conn.Exec(s.t.Context(), `UPDATE gyre_ledger_crons SET next_at = $1 WHERE id = $2`, to.UnixMicro(), c.Cron))
}

func TestCronsAreSchedules(t *testing.T) {
	s := newSite(t)
	a := s.start()
	created := a.ok(t, "POST /runs/crons", order(job{}, `"schedule": "0 0 1 1 *"`, `"timezone": "Asia/Tokyo"`))
	schedule := s.schedule(created)

	for _, line := range []string{"5/20 9-11 * * MON-FRI", "0 12 13 * 5", "30 4 ? feb,aug 0", "0 0 1 */3 *"} {
		want := must(cron.ParseStandard("TZ=Asia/Tokyo " + line))
		eventually(t, "Temporal agrees on "+line, func() bool {
			// A call that is too slow is left to the sweep, which acts only at the next tick.
			a.ok(t, "PATCH /runs/crons/"+created.Cron, fmt.Sprintf(`{"schedule": %q}`, line))
			ticks, at := s.describe(created).Info.NextActionTimes, time.Now()
			for _, tick := range ticks {
				if at = want.Next(at); !at.Equal(tick) {
					return false
				}
			}
			return len(ticks) > 5
		})
	}

	s.bringForward(created, time.Now())
	check(t, schedule.Trigger(t.Context(), client.ScheduleTriggerOptions{}))
	var actions []client.ScheduleActionResult
	eventually(t, "the schedule has acted", func() bool {
		actions = s.describe(created).Info.RecentActions
		return len(actions) > 0
	})
	check(t, s.client.GetWorkflow(t.Context(), actions[0].StartWorkflowResult.WorkflowID, "").Get(t.Context(), nil))
	if next := must(ledger.Of(s.db).Cron(t.Context(), created.Cron)).Next; next.Before(time.Now()) {
		t.Error("the schedule did not fire the cron")
	}
	s.awaitStarts(stepCount)

	a.ok(t, "DELETE /runs/crons/"+created.Cron, "")
	eventually(t, "the schedule is gone", func() bool {
		_, err := schedule.Describe(t.Context())
		_, gone := errors.AsType[*serviceerror.NotFound](err)
		return gone
	})
}

func TestMistakesAreNamed(t *testing.T) {
	s := newSite(t)
	for mention, e := range map[string]server.Executor{
		`"stpes"`:  temporal.New(s.client, s.db, temporal.GraphSlots("stpes", 1)),
		"negative": temporal.New(s.client, s.db, temporal.Slots(-1)),
		"a client": temporal.New(nil, s.db),
	} {
		if _, err := server.New(s.db, s.journal.graphs(), server.WithExecutor(e)); err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("got %v, want a mention of %s", err, mention)
		}
	}
}
