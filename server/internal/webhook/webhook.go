// Package webhook delivers the reports of runs' ends. A report is stored in the
// commit that ends its run, and is tried until it arrives, by any process.
package webhook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/rawjson"
)

const (
	maxTries = 10 // a second apart and doubling, so over about nine minutes
	// leaseTime is how long other processes leave a try alone. It outlasts the client's timeout.
	leaseTime = 15 * time.Second
	// grace is how long the outcome of a try may take to store at a shutdown.
	grace = 2 * time.Second
)

// client follows no redirect, which could lead to a host that is not allowed.
var client = &http.Client{
	Timeout:       10 * time.Second,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// A Sender delivers webhooks. Set its exported fields before the first use.
type Sender struct {
	Stored ledger.Webhooks
	Hosts  []string // the only ones that may be called
	Log    *slog.Logger

	tries sync.WaitGroup
}

// Check refuses an address that may not be called. An empty one is none.
func (s *Sender) Check(address string) error {
	if address == "" {
		return nil
	}
	target, err := url.Parse(address)
	if err != nil || target.Scheme != "http" && target.Scheme != "https" {
		return fault.Invalid("webhook", "must be an http or https URL")
	}
	if !slices.ContainsFunc(s.Hosts, func(host string) bool { return strings.EqualFold(host, target.Host) }) {
		return fault.Invalid("webhook", "the server's operator has not allowed the host %q", target.Host)
	}
	return nil
}

// Lease counts a webhook's next try as begun. Store that, and then call [Sender.Try].
func Lease(w *ledger.Webhook) {
	w.Tries++
	w.Next = ledger.Now().Add(leaseTime)
}

// SendDue takes on some of the webhooks that are due: for a first try, or after
// one that failed or lost its process.
func (s *Sender) SendDue(ctx context.Context) error {
	due, err := s.Stored.DueWebhooks(ctx, ledger.Now(), 64)
	if err != nil {
		return err
	}
	for _, w := range due {
		Lease(&w)
		err := s.Stored.UpdateWebhook(ctx, w, w.Tries-1)
		if errors.Is(err, ledger.ErrConflict) {
			continue // another process has it
		}
		if err != nil {
			return err
		}
		s.Try(ctx, w)
	}
	return nil
}

// Try makes one try in the background, and then forgets the webhook or puts it off.
func (s *Sender) Try(ctx context.Context, w ledger.Webhook) {
	s.tries.Go(func() {
		failure := s.deliver(ctx, w)

		lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
		defer cancel()
		stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
		defer stop()
		err := s.storeOutcome(lasting, w, failure)
		if err != nil && !errors.Is(err, ledger.ErrConflict) {
			s.Log.Error("storing how a webhook went", "run", w.Run, "error", err)
		}
	})
}

// Wait returns when all tries have ended.
func (s *Sender) Wait() { s.tries.Wait() }

func (s *Sender) storeOutcome(ctx context.Context, w ledger.Webhook, failure error) error {
	if failure != nil && w.Tries < maxTries {
		w.Next = ledger.Now().Add(time.Second << (w.Tries - 1))
		return s.Stored.UpdateWebhook(ctx, w, w.Tries)
	}
	if failure != nil {
		s.Log.Warn("a webhook was not delivered", "run", w.Run, "error", failure)
	}
	return s.Stored.DeleteWebhook(ctx, w.Run)
}

func (s *Sender) deliver(ctx context.Context, w ledger.Webhook) error {
	// The list of hosts may have changed since the run was accepted.
	if err := s.Check(w.Address); err != nil {
		return err
	}
	var payload rawjson.Object
	if err := codec.Unmarshal(w.Body, &payload); err != nil {
		return err
	}
	payload["webhook_sent_at"] = rawjson.Quote(ledger.Now().Format(time.RFC3339Nano))
	body, err := codec.Marshal(payload)
	if err != nil {
		return err
	}
	return post(ctx, w.Address, body)
}

func post(ctx context.Context, address string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err // without the URL, which may hold a secret
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s answered %s", request.URL.Host, response.Status)
	}
	return nil
}
