package server_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server"
)

func TestAWebhookOutlastsItsProcess(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		var up atomic.Bool
		refused, calls := make(chan struct{}, 100), make(chan doc, 100)
		receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if up.Load() {
				calls <- doc(must(io.ReadAll(r.Body)))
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
		up.Store(true)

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

func unless(ok bool, complaint string) string {
	if ok {
		return ""
	}
	return complaint
}
