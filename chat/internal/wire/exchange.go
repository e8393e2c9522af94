package wire

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gyregraph/gyre/chat"
)

const (
	maxErrorBytes  = 1 << 20
	maxEventBytes  = 32 << 20
	maxStreamBytes = 256 << 20

	// pingFactor times the stall timeout is how long a model may think with
	// nothing but pings to show for it.
	pingFactor = 12

	// drainTime is how long the end of a response is awaited after the end of its reply.
	drainTime = 100 * time.Millisecond
)

// A Post is a request before it is encoded.
type Post struct {
	Path   string // below the base URL, with any query
	Body   Object
	Header http.Header
}

// A request is a Post with the user's additions, ready to be sent many times.
// Its owner releases its body.
type request struct {
	url    string
	header http.Header
	body   *body
}

func (c *Client) encode(post Post, options []chat.Options) (*request, error) {
	header := http.Header{"Content-Type": {"application/json"}}
	maps.Copy(header, c.config.Header)
	maps.Copy(header, post.Header)
	members, err := Merge(post.Body, c.config.Extra)
	if err != nil {
		return nil, fmt.Errorf("Config.Extra: %w", err)
	}
	for _, o := range options {
		if o.Provider != "" && o.Provider != c.info.Provider {
			continue
		}
		if members, err = Merge(members, o.Extra); err != nil {
			return nil, fmt.Errorf("Options.Extra: %w", err)
		}
		for name, value := range o.Headers {
			if strings.EqualFold(name, "Anthropic-Beta") && header.Get(name) != "" {
				value = header.Get(name) + "," + value // the adapter relies on its own
			}
			header.Set(name, value)
		}
	}
	body, err := newBody(members)
	return &request{url: c.locate(post.Path), header: header, body: body}, err
}

// locate returns the URL of a path, with the base URL's query and its own.
func (c *Client) locate(path string) string {
	path, query, _ := strings.Cut(path, "?")
	u := c.base.JoinPath(path)
	u.RawQuery = strings.Trim(u.RawQuery+"&"+query, "&")
	return u.String()
}

// An exchange is one HTTP request and its response.
//
// Its watchdog runs only while the server is awaited, so a slow consumer is not
// taken for a stall. Bytes alone are not progress: the reader says what is.
type exchange struct {
	client   *Client
	caller   context.Context
	ctx      context.Context
	abort    context.CancelCauseFunc
	watchdog *time.Timer
	response *http.Response
	secrets  []string

	waited time.Duration // since the last progress
	pinged time.Duration // the waiting that pings have excused since the last event
}

// open sends a request. It returns an exchange, for the caller to close, only
// if the response is a success.
func (c *Client) open(ctx context.Context, req *request) (*exchange, error) {
	x := &exchange{client: c, caller: ctx}
	x.ctx, x.abort = context.WithCancelCause(ctx)
	x.watchdog = time.AfterFunc(c.config.Stall, func() {
		x.abort(fmt.Errorf("%s: %w: nothing came for %v (see StallTimeout)", c.info.Provider, chat.ErrStalled, c.config.Stall))
	})
	if err := x.send(req); err != nil {
		x.close()
		return nil, err
	}
	x.watchdog.Stop()
	return x, nil
}

func (x *exchange) send(req *request) error {
	config := &x.client.config
	out, err := http.NewRequestWithContext(x.ctx, http.MethodPost, req.url, &bodyReader{body: req.body})
	if err != nil {
		return err
	}
	out.ContentLength = int64(req.body.size)
	out.GetBody = req.body.open
	out.Header = req.header.Clone()
	if config.Authorize != nil {
		if err := config.Authorize(out); err != nil {
			return x.explain(fmt.Errorf("%s: %w: %w", config.Provider, chat.ErrKey, err))
		}
	}
	token := strings.TrimPrefix(out.Header.Get("Authorization"), "Bearer ")
	x.secrets = []string{config.Key, token, out.Header.Get("Api-Key"), out.Header.Get("X-Api-Key"), out.Header.Get("X-Amz-Security-Token")}

	res, err := x.client.http.Do(out) //nolint:bodyclose // close does
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err // the URL may hold a key
	}
	if err != nil {
		return x.explain(x.unavailable(err))
	}
	x.response = res
	if res.StatusCode >= http.StatusMultipleChoices {
		body, _ := io.ReadAll(io.LimitReader(res.Body, maxErrorBytes)) // the status says enough without it
		return x.failure(res.StatusCode, body)
	}
	res.Body = http.MaxBytesReader(nil, res.Body, maxStreamBytes)
	return nil
}

// Read reads the response under the watchdog.
func (x *exchange) Read(p []byte) (int, error) {
	start := time.Now()
	x.watchdog.Reset(x.client.config.Stall - x.waited)
	n, err := x.response.Body.Read(p)
	x.watchdog.Stop()
	x.waited += time.Since(start)
	return n, err
}

func (x *exchange) progress() {
	x.waited = 0
	x.pinged = 0
}

// ping takes a sign of life for progress, up to a limit.
func (x *exchange) ping() {
	if x.pinged < (pingFactor-1)*x.client.config.Stall {
		x.pinged += x.waited
		x.waited = 0
	}
}

// drain reads to the end of a response whose reply is over, so that the
// connection can be used again.
func (x *exchange) drain() {
	x.watchdog.Reset(drainTime)
	_, _ = io.CopyN(io.Discard, x.response.Body, 4096)
}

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
	return fmt.Errorf("%s: %w: %w", x.client.info.Provider, chat.ErrUnavailable, err)
}

// broken classifies an error from reading the response.
func (x *exchange) broken(err error) error {
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge || errors.Is(err, bufio.ErrTooLong) {
		return fmt.Errorf("%s: %w: it passed %d MiB, or %d in one event",
			x.client.info.Provider, chat.ErrCutOff, maxStreamBytes>>20, maxEventBytes>>20)
	}
	return x.explain(x.unavailable(err))
}

// events yields the data of each event, or the whole body of a server that does
// not stream. A sign of life is yielded as nil. Data is valid until the next one.
func (x *exchange) events(yield func([]byte, error) bool) {
	if !strings.Contains(x.response.Header.Get("Content-Type"), "json") {
		readEvents(x, yield)
		return
	}
	yield(io.ReadAll(x))
}
