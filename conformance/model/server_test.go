package model

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/sqlite"
)

var servedSequences = flag.Int("served", 15, "how many sequences to run through the server")

const (
	threadID   = "00000000-0000-4000-8000-000000000001"
	threadPath = "/threads/" + threadID
)

func TestThroughTheServer(t *testing.T) {
	blank := filepath.Join(t.TempDir(), "blank.db")
	must(0, must(sqlite.Open(blank)).Close())
	eachSequence(t, *servedSequences, func(t *testing.T, w *witness, d *design) system {
		s := &site{witness: w, design: d, file: filepath.Join(t.TempDir(), "gyre.db"), calls: map[string]call{}, reported: map[string]bool{}}
		must(0, os.WriteFile(s.file, must(os.ReadFile(blank)), 0o600))
		s.open()
		t.Cleanup(s.close)
		must(s.request("POST /threads", `{"thread_id": %q, "metadata": {"graph_id": "model"}}`, threadID))
		return s
	})
}

// A site is two servers on one SQLite file. All that changes the thread goes
// through their HTTP API, and what the test observes is read from the file.
type site struct {
	witness  *witness
	design   *design
	file     string
	db       *sqlite.DB // nil while the file is copied
	releases [2]release
	servers  [2]*mortalServer
	reader   *gyre.Graph[json.RawMessage]
	next     int

	calls    map[string]call // by the ids of their runs
	reported map[string]bool
	woke     func(error)
}

func (s *site) open() {
	s.db = must(sqlite.Open(s.file, sqlite.SyncNormal(), sqlite.ClaimLifetime(time.Hour)))
	for i := range s.servers {
		s.boot(i)
	}
}

func (s *site) boot(i int) {
	graph := s.witness.compile(s.design, s.releases[i], s.db)
	s.servers[i] = newMortalServer(s.db, graph)
	if i == 0 { // which always has the newest release, and so can read all
		s.reader = graph.JSON()
	}
}

func (s *site) close() {
	for _, server := range s.servers {
		server.stop()
	}
	must(0, s.db.Close())
	s.db = nil
}

// request asks the servers in turn, and turns a refusal into the library's error.
func (s *site) request(route, format string, args ...any) (runID string, err error) {
	s.next++
	server := s.servers[s.next/2%len(s.servers)]
	method, path, _ := strings.Cut(route, " ")
	r := httptest.NewRequest(method, "http://127.0.0.1"+path, strings.NewReader(fmt.Sprintf(format, args...)))
	r.RemoteAddr = "127.0.0.1:1"
	w := httptest.NewRecorder()
	server.ServeHTTP(w, r)
	var reply struct {
		Run     string `json:"run_id"`
		Message string `json:"message"`
	}
	_ = json.Unmarshal(w.Body.Bytes(), &reply) // some have no body
	switch {
	case w.Code < http.StatusBadRequest:
		return reply.Run, nil
	case server.dead.Load():
		return "", errKilled
	case w.Code == http.StatusConflict && strings.Contains(reply.Message, "interrupt"):
		return "", gyre.ErrNoQuestion
	case w.Code == http.StatusConflict:
		return "", gyre.ErrBusy
	}
	return "", errorFrom(reply.Message)
}

func errorFrom(message string) error {
	for _, known := range []error{gyre.ErrIncompatible, gyre.ErrNoQuestion, gyre.ErrBusy, gyre.ErrNotFound, gyre.ErrAmbiguous} {
		if strings.Contains(message, known.Error()) {
			return fmt.Errorf("%w: %s", known, message)
		}
	}
	return errors.New(message)
}

func (s *site) start(c call) {
	var order string
	switch {
	case c.wake: // the server does that by itself
		time.Sleep(time.Second)
		return
	case c.input != "":
		order = `"input": ` + c.input
	case c.answer != nil:
		order = fmt.Sprintf(`"command": {"resume": {%q: %s}}`, c.answer.id, must(json.Marshal(c.answer.value)))
	case c.at != "":
		if head, _ := s.state(); head.ID == c.at {
			s.witness.continued() // to the server, naming the head is no fork
		}
		order = fmt.Sprintf(`"checkpoint_id": %q, "multitask_strategy": "reject"`, c.at)
	default:
		order = `"multitask_strategy": "reject"`
	}
	id, err := s.request("POST "+threadPath+"/runs", `{"assistant_id": "model", %s}`, order)
	switch {
	case err != nil:
		c.ended(err)
	case c.answer != nil: // it is owed its effect from now on, whatever becomes of the run
		c.ended(nil)
	default:
		s.calls[id] = c
	}
}

func (s *site) onWake(ended func(error)) { s.woke = ended }

func (s *site) entry() ledger.Thread {
	return must(ledger.Of(s.db).Thread(context.Background(), threadID))
}

func (s *site) runs() []ledger.Run {
	runs := must(ledger.Of(s.db).SearchRuns(context.Background(), ledger.RunFilter{Thread: threadID}, ledger.Page{Limit: 10_000}))
	slices.Reverse(runs)
	return runs
}

// report tells of the runs that have ended. It cancels one that no server can take, as its client would.
func (s *site) report() {
	for _, run := range s.runs() {
		err := failureOf(run)
		if s.reported[run.ID] || run.Status.Active() && err == nil {
			continue
		}
		if run.Status.Active() {
			if time.Since(run.Updated) < 5*time.Second {
				time.Sleep(5 * time.Second)
				synctest.Wait()
				if !s.anyDead() {
					s.report()
				}
				return
			}
			if _, err := s.request("POST "+threadPath+"/runs/"+run.ID+"/cancel", ""); err != nil {
				return
			}
			synctest.Wait()
		}
		s.reported[run.ID] = true
		if c, ok := s.calls[run.ID]; ok {
			c.ended(err)
		} else {
			s.woke(err)
		}
	}
}

func failureOf(run ledger.Run) error {
	var outcome struct {
		Failure *struct{ Message string }
	}
	_ = json.Unmarshal(run.Outcome, &outcome) // it may have none yet
	switch {
	case outcome.Failure != nil:
		return errorFrom(outcome.Failure.Message)
	case run.Status == ledger.RunInterrupted:
		return context.Canceled
	}
	return nil
}

// checkQueue makes sure that no turn is held for a question that is gone.
func (s *site) checkQueue() {
	head, err := s.state()
	if t := s.entry(); err == nil && t.Held > 0 && len(head.Questions) == 0 && t.Next.At.IsZero() {
		s.witness.with(func() { s.witness.fault("%d turns are held, and nothing could free them", t.Held) })
	}
}

func (s *site) running() bool { return s.entry().Active > 0 }

func (s *site) cancel() { _, _ = s.request("POST /runs/cancel", `{"status": "all"}`) }

func (s *site) answer(id string, value any) error {
	_, err := s.request("POST "+threadPath+"/answers", `{"interrupt_id": %q, "response": %s}`, id, must(json.Marshal(value)))
	return err
}

func (s *site) signal(value any, key string) error {
	_, err := s.request("POST "+threadPath+"/signals", `{"name": %q, "value": %s, "idempotency_key": %q}`, signalName, must(json.Marshal(value)), key)
	return err
}

func (s *site) post(update, key string) error {
	_, err := s.request("POST "+threadPath+"/posts", `{"values": %s, "idempotency_key": %q}`, update, key)
	return err
}

func (s *site) edit(update string) error {
	_, err := s.request("POST "+threadPath+"/state", `{"values": %s}`, update)
	return err
}

func (s *site) state() (snapshot, error) {
	return s.reader.Thread(threadID).State(context.Background())
}

func (s *site) history() ([]snapshot, error) {
	return historyOf(context.Background(), s.reader.Thread(threadID))
}

func (s *site) due() time.Time { return s.entry().Due }

func (s *site) unused() (data []string) {
	for _, item := range must(s.db.Items(context.Background(), threadID)) {
		data = append(data, string(item.Data))
	}
	return data
}

func (s *site) kill() (abandoned bool) {
	for _, server := range s.servers {
		server.dead.Store(true)
	}
	for _, server := range s.servers {
		server.stop()
	}
	s.witness.continued()
	for i := range s.servers {
		s.boot(i)
	}
	return false
}

func (s *site) doom(commits int, stored bool) {
	for _, server := range s.servers {
		server.lastCommit.Store(int32(commits))
		server.storesLast.Store(stored)
	}
}

func (s *site) anyDead() bool { return s.servers[0].dead.Load() || s.servers[1].dead.Load() }

// dying is asked whenever all is still, so it also catches up with what the servers have done.
func (s *site) dying() bool {
	if s.db == nil {
		s.open()
		synctest.Wait()
	}
	if !s.anyDead() {
		s.report()
		s.checkQueue()
	}
	return s.anyDead()
}

func (s *site) deploy(r release, everywhere bool) {
	for i, server := range s.servers {
		if i == 0 || everywhere {
			server.stop()
			s.releases[i] = r
			s.boot(i)
			synctest.Wait()
		}
	}
}

// backUp and its restore leave the site closed until all is still.
func (s *site) backUp() (restore func()) {
	s.close()
	saved := must(os.ReadFile(s.file))
	return func() {
		s.close()
		must(0, os.WriteFile(s.file, saved, 0o600))
	}
}
