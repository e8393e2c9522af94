package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gyregraph/gyre/internal/codec"
)

// ErrUnavailable means that the server could not be reached or was overloaded, for about half a minute.
var ErrUnavailable = errors.New("the server is unavailable")

type statusError struct {
	status int
	body   string
}

func (e *statusError) Error() string { return fmt.Sprintf("status %d: %s", e.status, e.body) }

func (e *statusError) Is(target error) bool {
	return target == ErrUnavailable && (e.status == http.StatusTooManyRequests || e.status >= http.StatusInternalServerError)
}

func hasStatus(err error, statuses ...int) bool {
	refusal, ok := errors.AsType[*statusError](err)
	return ok && slices.Contains(statuses, refusal.status)
}

const (
	firstDelay = 250 * time.Millisecond
	attempts   = 8
)

func retry(ctx context.Context, try func() error) error {
	for attempt := 1; ; attempt++ {
		err := try()
		if !errors.Is(err, ErrUnavailable) || attempt == attempts {
			return err
		}
		if err := sleep(ctx, firstDelay<<(attempt-1)); err != nil {
			return err
		}
	}
}

// sleep is not [gyre.Sleep], which would pause the run.
func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// do makes a request that is safe to repeat.
func (g *Graph) do(ctx context.Context, method, path string, body, into any) error {
	return retry(ctx, func() error { return g.once(ctx, method, path, body, into) })
}

// maxReply bounds the bytes of a reply, of which the largest is the remote state.
const maxReply = 128 << 20

func (g *Graph) once(ctx context.Context, method, path string, body, into any) error {
	response, err := g.send(ctx, method, path, body, http.Header{"Content-Type": {"application/json"}})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxReply+1))
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	if len(data) > maxReply {
		return fmt.Errorf("the reply is larger than the limit of %d bytes", maxReply)
	}
	if into == nil {
		return nil
	}
	return codec.Unmarshal(data, into)
}

// send returns only a response that reports success.
func (g *Graph) send(ctx context.Context, method, path string, body any, header http.Header) (*http.Response, error) {
	var data []byte
	if body != nil {
		var err error
		if data, err = codec.Marshal(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, g.config.URL+path, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	maps.Copy(request.Header, header)
	if g.config.Key != "" {
		request.Header.Set("X-Api-Key", g.config.Key)
	}
	response, err := g.config.Client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response, nil
	}
	defer response.Body.Close()
	said, _ := io.ReadAll(io.LimitReader(response.Body, 1<<10)) // the status still tells
	text := strings.ToValidUTF8(string(said), "")
	if g.config.Key != "" {
		text = strings.ReplaceAll(text, g.config.Key, "[key]")
	}
	return nil, &statusError{status: response.StatusCode, body: text}
}
