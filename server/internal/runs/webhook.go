package runs

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/ledger"
)

const webhookTries = 4

// webhookClient follows no redirect, which could lead to a host that is not allowed.
var webhookClient = &http.Client{
	Timeout:       10 * time.Second,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// callWebhook reports a run's end in the background.
func (s *Service) callWebhook(run ledger.Run, address string, c *conclusion) {
	if address == "" {
		return
	}
	s.chores.Go(func() {
		payload := struct {
			View
			Values json.RawMessage `json:"values,omitzero"`
			Error  string          `json:"error,omitzero"`
			Ended  time.Time       `json:"run_ended_at"`
			Sent   time.Time       `json:"webhook_sent_at"`
		}{Values: c.state, Ended: run.Updated, Sent: clock()}
		payload.View, _ = ViewOf(&run) // the address came from the same request
		if c.Failure != nil {
			payload.Error = c.Failure.Message
		}
		if err := s.deliver(address, payload); err != nil {
			s.Log.Warn("a webhook was not delivered", "run", run.ID, "error", err)
		}
	})
}

func (s *Service) deliver(address string, payload any) error {
	body, err := codec.Marshal(payload)
	// The list of hosts may have changed since the run was accepted.
	if err = errors.Join(err, s.checkWebhook(address)); err != nil {
		return err
	}
	for try := 1; ; try++ {
		if err = post(s.background, address, body); err == nil || try == webhookTries {
			return err
		}
		select {
		case <-time.After(time.Second << (try - 1)):
		case <-s.background.Done():
			return err
		}
	}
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
