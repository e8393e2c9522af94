package mcp

import (
	"bytes"
	"errors"
	"io"
	"mime"
	"net/http"
	"net/url"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

func (s Server) httpTransport() sdk.Transport {
	var client http.Client
	if s.HTTPClient != nil {
		client = *s.HTTPClient
	}
	origin, _ := url.Parse(s.URL) // check has parsed it
	client.Transport = roundTripper{origin: origin, headers: s.Headers, custom: client.Transport}
	return &sdk.StreamableClientTransport{
		Endpoint:     s.URL,
		HTTPClient:   &client,
		OAuthHandler: s.OAuth,
		// Many older servers ask their questions on that stream. Otherwise it is
		// one more thing that can break a session.
		DisableStandaloneSSE: !s.Elicitation,
		MaxEventSize:         maxMessage, // left at zero there is no limit, whatever its comment says
	}
}

// A roundTripper keeps keys at the server's origin, and bounds and records replies.
type roundTripper struct {
	origin  *url.URL
	headers map[string]string
	custom  http.RoundTripper // the user's, or nil
}

func (t roundTripper) RoundTrip(req *http.Request) (*http.Response, error) {
	res, err := t.send(req)
	if err != nil {
		return nil, err
	}
	kind, _, _ := mime.ParseMediaType(res.Header.Get("Content-Type"))
	succeeded := res.StatusCode < http.StatusMultipleChoices
	streams := succeeded && kind == "text/event-stream"
	if !streams {
		// The SDK bounds each event of a stream, but reads any other body to its end.
		res.Body = http.MaxBytesReader(nil, res.Body, maxMessage)
	}
	x, watched := exchangeOf(req.Context())
	if forgotSession(req, res) {
		// Only a bare 404 tells the SDK that.
		_ = res.Body.Close()
		res.StatusCode = http.StatusNotFound
		res.Body = http.NoBody
		if watched && req.Method == http.MethodPost {
			x.turnedAway.Store(true)
		}
	}
	if watched && res.StatusCode == http.StatusOK {
		x.start(jsonMessage)
		if streams {
			x.start(eventStream)
		}
		res.Body = body{io.TeeReader(res.Body, x), res.Body}
	}
	return res, nil
}

func (t roundTripper) send(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	if req.URL.Scheme != t.origin.Scheme || req.URL.Host != t.origin.Host {
		if t.custom != nil {
			return nil, errors.New("it redirects to another origin, to which the HTTPClient could send its keys")
		}
		req.Header.Del("Authorization")
		return http.DefaultTransport.RoundTrip(req)
	}
	for name, value := range t.headers {
		req.Header.Set(name, value)
	}
	if t.custom != nil {
		return t.custom.RoundTrip(req)
	}
	return http.DefaultTransport.RoundTrip(req)
}

type body struct {
	io.Reader
	io.Closer
}

// forgotSession reports whether a server refused a request for its session's id.
// The protocol says 404, but servers made from the TypeScript samples say 400.
func forgotSession(req *http.Request, res *http.Response) bool {
	if req.Header.Get("Mcp-Session-Id") == "" {
		return false
	}
	if res.StatusCode != http.StatusBadRequest {
		return res.StatusCode == http.StatusNotFound
	}
	start, _ := io.ReadAll(io.LimitReader(res.Body, 1<<10)) // the SDK will meet any error again
	res.Body = body{io.MultiReader(bytes.NewReader(start), res.Body), res.Body}
	return bytes.Contains(bytes.ToLower(start), []byte("session id"))
}
