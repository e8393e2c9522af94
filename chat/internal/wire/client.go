// Package wire is what the adapters share: making a conversation acceptable,
// watching the exchange that an SDK sends, and reading replies and failures.
package wire

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/gyregraph/gyre/chat"
)

const (
	defaultStall   = 5 * time.Minute
	defaultRetries = 2
	maxErrorBytes  = 1 << 20
)

// A Client lies under an SDK, which addresses, signs and repeats requests. It
// takes the responses for itself, because the SDKs misread some of them.
type Client struct {
	Provider string
	Key      string        // to keep out of errors
	Base     *http.Client  // nil for the default
	Stall    time.Duration // zero for the default

	// MaxWait is the longest wait that a provider may ask for and the SDK be
	// left to sit out. A longer one is the caller's decision.
	MaxWait time.Duration
}

// Key returns key, or else the value of the first variable that has one.
func Key(provider, key string, variables ...string) (string, error) {
	for _, name := range variables {
		key = cmp.Or(strings.TrimSpace(key), os.Getenv(name))
	}
	if key = strings.TrimSpace(key); key == "" {
		return "", fmt.Errorf("%s: %w: set %s", provider, chat.ErrKey, strings.Join(variables, " or "))
	}
	return key, nil
}

// Host returns the name of the server in a base URL, or why it is not one.
func Host(baseURL string) (string, error) {
	u, err := url.Parse(baseURL)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return "", errors.New("the base URL must be http:// or https:// and a host") // it may hold a password
	}
	return strings.ToLower(u.Hostname()), nil
}

// Retries interprets a setting in which zero is the default and less is none.
func Retries(setting int) int { return max(cmp.Or(setting, defaultRetries), 0) }

// HTTP returns the client to give to the SDK. It follows no redirects, which
// would take a key in a provider's own header along.
func (c *Client) HTTP() *http.Client {
	client := *cmp.Or(c.Base, http.DefaultClient)
	client.Transport = tap{cmp.Or(client.Transport, http.DefaultTransport)}
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &client
}

// Send has an SDK make one request with ctx.
type Send func(ctx context.Context) error

// An exchange is one request with its retries.
type exchange struct {
	*Client
	caller   context.Context
	ctx      context.Context
	abort    context.CancelCauseFunc
	watchdog *time.Timer
	response *http.Response // once there is a successful one
	failure  error          // of the latest attempt
}

type exchangeKey struct{}

// open returns an exchange that has a response. The caller closes it.
func (c *Client) open(ctx context.Context, send Send) (*exchange, error) {
	x := &exchange{Client: c, caller: ctx}
	x.ctx, x.abort = context.WithCancelCause(context.WithValue(ctx, exchangeKey{}, x))
	x.watchdog = time.AfterFunc(x.patience(), func() {
		x.abort(fmt.Errorf("%s: %w: nothing came for %v (see StallTimeout)", c.Provider, chat.ErrStalled, x.patience()))
	})
	err := send(x.ctx)
	if x.response != nil {
		return x, nil
	}
	defer x.close()
	return nil, x.explain(cmp.Or(x.failure, err))
}

func (x *exchange) patience() time.Duration { return cmp.Or(max(x.Stall, 0), defaultStall) }

func (x *exchange) close() {
	x.watchdog.Stop()
	x.abort(nil)
	if x.response != nil {
		x.response.Body.Close()
	}
}

// explain prefers the reason why the exchange was ended to err, its symptom.
func (x *exchange) explain(err error) error {
	return cmp.Or(x.caller.Err(), context.Cause(x.ctx), err)
}

func (x *exchange) unavailable(err error) error {
	return fmt.Errorf("%s: %w: %w", x.Provider, chat.ErrUnavailable, err)
}

// Fetch returns the whole body of a response.
func (c *Client) Fetch(ctx context.Context, send Send) ([]byte, error) {
	x, err := c.open(ctx, send)
	if err != nil {
		return nil, err
	}
	defer x.close()
	return x.readAll()
}

func (x *exchange) readAll() ([]byte, error) {
	data, err := io.ReadAll(x.response.Body)
	if err != nil {
		return nil, x.explain(x.broken(err))
	}
	return data, nil
}

// tap keeps each attempt's outcome in its exchange.
type tap struct{ next http.RoundTripper }

func (t tap) RoundTrip(req *http.Request) (*http.Response, error) {
	x := req.Context().Value(exchangeKey{}).(*exchange)
	x.watchdog.Reset(x.patience())
	res, err := t.next.RoundTrip(req)
	if err != nil {
		x.watchdog.Stop()
		x.failure = x.unavailable(err)
		return nil, err
	}
	forSDK := *res
	if res.StatusCode < http.StatusMultipleChoices {
		res.Body = http.MaxBytesReader(nil, res.Body, maxStreamBytes)
		x.response = res
		forSDK.Body = http.NoBody
		return &forSDK, nil
	}
	body, _ := io.ReadAll(io.LimitReader(res.Body, maxErrorBytes)) // the status says enough without it
	res.Body.Close()
	x.watchdog.Stop()
	failure := x.parseFailure(res.StatusCode, res.Header, body)
	x.failure = failure
	if errors.Is(failure, chat.ErrQuota) || errors.Is(failure, chat.ErrContextLength) || failure.RetryAfter > x.MaxWait {
		x.abort(failure) // or the SDK would try again
	}
	forSDK.Body = io.NopCloser(bytes.NewReader(body))
	return &forSDK, nil
}
