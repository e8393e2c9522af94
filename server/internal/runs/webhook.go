package runs

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/wire"
)

const (
	webhookTries = 10 // a second apart and doubling, so over about nine minutes
	// webhookLease is how long other processes leave a try alone. It outlasts the client's timeout.
	webhookLease = 15 * time.Second
)

// webhookClient follows no redirect, which could lead to a host that is not allowed.
var webhookClient = &http.Client{
	Timeout:       10 * time.Second,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func (s *Service) checkWebhook(address string) error {
	if address == "" {
		return nil
	}
	target, err := url.Parse(address)
	if err != nil || target.Scheme != "http" && target.Scheme != "https" {
		return wire.Invalid("webhook", "must be an http or https URL")
	}
	if !slices.ContainsFunc(s.WebhookHosts, func(host string) bool { return strings.EqualFold(host, target.Host) }) {
		return wire.Invalid("webhook", "the server's operator has not allowed the host %q", target.Host)
	}
	return nil
}

// webhookFor returns the report of a run's end, which is due at once.
func webhookFor(run ledger.Run, address string, values json.RawMessage) (ledger.Webhook, error) {
	payload := struct {
		View
		Values json.RawMessage `json:"values,omitzero"`
		Error  string          `json:"error,omitzero"`
		Ended  time.Time       `json:"run_ended_at"`
	}{Values: values, Ended: run.Updated}
	payload.View, _ = ViewOf(&run) // the address came from the same request
	if failure := OutcomeOf(&run).Failure; failure != nil {
		payload.Error = failure.Message
	}
	body, err := codec.Marshal(payload)
	return ledger.Webhook{Run: run.ID, Address: address, Body: body, Next: run.Updated}, err
}

// reportUnbegun leaves the janitor the webhook, if any, of a run that ends before its first attempt.
func reportUnbegun(tx ledger.Tx, run ledger.Run) (err error) {
	if run.Request, err = tx.Request(run.ID); err != nil {
		return err
	}
	var request struct {
		Webhook string `json:"webhook"`
	}
	_ = codec.Unmarshal(run.Request, &request) // a damaged run can still be cancelled
	if request.Webhook == "" {
		return nil
	}
	webhook, err := webhookFor(run, request.Webhook, nil)
	if err != nil {
		return err
	}
	return tx.AddWebhook(webhook)
}

// lease counts a webhook's next try as begun by this process.
func lease(w *ledger.Webhook) { w.Tries, w.Next = w.Tries+1, clock().Add(webhookLease) }

// sendWebhooks takes on some of those that are due: for a first try, or after
// one that failed or lost its process.
func (s *Service) sendWebhooks(ctx context.Context) error {
	due, err := s.Ledger.DueWebhooks(ctx, clock(), 64)
	for _, w := range due {
		lease(&w)
		if err := s.Ledger.UpdateWebhook(ctx, w, w.Tries-1); err == nil {
			s.chores.Go(func() { s.tryWebhook(w) })
		} else if !errors.Is(err, ledger.ErrConflict) { // else another process has it
			return err
		}
	}
	return err
}

// tryWebhook makes one try, and then forgets the webhook or puts it off.
func (s *Service) tryWebhook(w ledger.Webhook) {
	failure := s.deliver(w)
	// The outcome is worth a short wait at a shutdown too.
	ctx, cancel := context.WithCancel(context.WithoutCancel(s.background))
	defer cancel()
	defer context.AfterFunc(s.background, func() { time.AfterFunc(grace, cancel) })()
	var err error
	if failure != nil && w.Tries < webhookTries {
		w.Next = clock().Add(time.Second << (w.Tries - 1))
		err = s.Ledger.UpdateWebhook(ctx, w, w.Tries)
	} else {
		if failure != nil {
			s.Log.Warn("a webhook was not delivered", "run", w.Run, "error", failure)
		}
		err = s.Ledger.DeleteWebhook(ctx, w.Run)
	}
	if err != nil && !errors.Is(err, ledger.ErrConflict) {
		s.Log.Error("storing how a webhook went", "run", w.Run, "error", err)
	}
}

func (s *Service) deliver(w ledger.Webhook) error {
	var payload wire.Object
	// The list of hosts may have changed since the run was accepted.
	if err := errors.Join(codec.Unmarshal(w.Body, &payload), s.checkWebhook(w.Address)); err != nil {
		return err
	}
	payload["webhook_sent_at"] = wire.Quote(clock().Format(time.RFC3339Nano))
	body, err := codec.Marshal(payload)
	if err != nil {
		return err
	}
	return post(s.background, w.Address, body)
}

func post(ctx context.Context, address string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := webhookClient.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err // without the URL, which may hold a secret
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s answered %s", request.URL.Host, response.Status)
	}
	return nil
}
