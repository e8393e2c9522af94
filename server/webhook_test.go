package server_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server"
)

func TestAWebhookOutlastsItsProcess(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		var upSince atomic.Pointer[time.Time]
		refused, calls := make(chan struct{}, 100), make(chan doc, 100)
		receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			// A try that the first server began may arrive after it has stopped.
			sent, _ := time.Parse(time.RFC3339, doc(body).text("webhook_sent_at"))
			if since := upSince.Load(); since != nil && sent.After(*since) {
				calls <- doc(body)
				return
			}
			w.WriteHeader(http.StatusServiceUnavailable)
			refused <- struct{}{}
		}))
		defer receiver.Close()
		allow := server.AllowWebhooks(receiver.Listener.Addr().String())

		first := start(t, location, nil, allow)
		id := first.ok("POST /runs", fmt.Sprintf(`{"assistant_id": "slow", "input": {"label": "w"}, "webhook": %q}`, receiver.URL)).text("run_id")
		eventually(t, func() string { return unless(len(refused) > 0, "the webhook was not tried") })
		first.stop()
		upSince.Store(new(time.Now()))

		second := start(t, location, nil, allow)
		start(t, location, nil, allow)
		eventually(t, func() string {
			left := must(ledger.Of(second.db).DueWebhooks(context.Background(), time.Now().Add(time.Hour), 1))
			return unless(len(left) == 0, "the webhook is still stored")
		})
		if len(calls) != 1 {
			t.Fatalf("it was delivered %d times", len(calls))
		}
		call := <-calls
		same(t, []string{call.text("run_id"), call.text("status"), call.text("values.label")}, []string{id, "success", "w"})
	})
}

func TestARunThatNeverBeginsIsReportedToo(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		var calls sync.Map
		receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			call := doc(must(io.ReadAll(r.Body)))
			calls.Store(call.text("run_id"), call)
		}))
		defer receiver.Close()
		s := start(t, location, nil, server.APIOnly(), server.AllowWebhooks(receiver.Listener.Addr().String()))
		thread, body := s.thread(), fmt.Sprintf(`{"assistant_id": "slow", "input": {}, "webhook": %q, "multitask_strategy": "interrupt"}`, receiver.URL)
		displaced, cancelled := s.run(thread, body), s.run(thread, body)
		s.ok("POST "+cancelled+"/cancel?reason=oops", "")
		rolledBack := s.run(thread, body)
		s.ok("POST "+rolledBack+"/cancel?action=rollback", "")
		deleted := s.run(thread, body)
		s.ok("DELETE "+thread, "")

		for run, reason := range map[string]string{displaced: "null", cancelled: `"oops"`, rolledBack: "null", deleted: "null"} {
			eventually(t, func() string {
				call, ok := calls.Load(idOf(run))
				if !ok {
					return run + " was not reported"
				}
				return call.(doc).diff("status", `"interrupted"`) + call.(doc).diff("cancel_reason", reason)
			})
		}
	})
}

func unless(ok bool, complaint string) string {
	if ok {
		return ""
	}
	return complaint
}
