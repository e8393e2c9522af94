// Package wire is what the adapters share. An adapter only translates: it turns
// a [Conversation] into the body of a request, and events into a [Reply].
//
// Everything else happens here, in this order:
//
//   - table.go says what the server and its model take, as a [Profile].
//   - conversation.go, media.go, tools.go and relay.go fit a request to that, in one pass.
//   - exchange.go sends it and watches the response; failure.go reads an error.
//   - call.go decides what follows: the end, another try, the rest of an
//     unfinished reply, or the request without what was refused as invalid
//     (concede.go) or by a content filter (filter.go).
package wire

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/gyregraph/gyre/chat"
)

const (
	defaultStall   = 5 * time.Minute
	defaultRetries = 2
)

// Config is what the adapters' Configs have in common, with their defaults looked up.
type Config struct {
	API      API
	Provider string
	Model    string
	BaseURL  string
	Own      bool // the server is the provider's own, and has only that provider's models

	Header    http.Header // for every request
	Key       string      // which is in Header, and is kept out of errors
	Authorize func(*http.Request) error

	Extra      Object
	Profile    func(*chat.Profile)
	Stall      time.Duration
	Retries    int
	HTTPClient *http.Client
}

// A Client talks to one model on one server. It is safe for concurrent use.
type Client struct {
	config  Config
	info    chat.Info
	base    *url.URL
	http    *http.Client
	profile Profile // as the table and the user give it
	stamp   chat.Response
	memory  *memory
}

// New returns a client.
func New(config Config) (*Client, error) {
	base, err := ParseURL(config.BaseURL)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", config.Provider, err)
	}
	config.Stall = cmp.Or(max(config.Stall, 0), defaultStall)
	config.Retries = max(cmp.Or(config.Retries, defaultRetries), 0)

	port := cmp.Or(base.Port(), map[string]string{"http": "80", "https": "443"}[base.Scheme])
	info := chat.Info{Provider: config.Provider, Model: config.Model, Address: net.JoinHostPort(base.Hostname(), port)}
	profile := lookUp(config.API, info)
	if config.Profile != nil {
		config.Profile(&profile.Profile)
	}
	info.Schemas = profile.SchemaMode
	info.SchemasWithTools = profile.SchemaMode && profile.SchemaModeWithTools

	// A redirect would take along a key in a provider's own header.
	client := *cmp.Or(config.HTTPClient, http.DefaultClient)
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

	return &Client{
		config:  config,
		info:    info,
		base:    base,
		http:    &client,
		profile: profile,
		stamp:   stamp(config, base),
		memory:  newMemory(),
	}, nil
}

// vendor finds in a model's name who made it, as "google/" or "claude".
var vendor = regexp.MustCompile(`^[^/]*/|^[A-Za-z]*`)

// stamp returns what marks a reply as this client's own. A gateway passes
// signatures on to whoever makes the model, so there the vendor counts too.
func stamp(config Config, base *url.URL) chat.Response {
	r := chat.Response{Provider: config.Provider}
	if config.API == Responses {
		r.Provider += "/responses"
	}
	if !config.Own {
		// Clients see this, so it does not show the address.
		r.Origin = digest(base.Host + strings.TrimSuffix(base.Path, "/") + " " + vendor.FindString(config.Model))
	}
	return r
}

// Describe says what the model is.
func (c *Client) Describe() chat.Info { return c.info }

// Profile returns what the model is known to take before any request is made.
func (c *Client) Profile() *Profile { return &c.profile }

// Key returns key, or else the value of the first variable that has one.
func Key(provider, key string, variables ...string) (string, error) {
	key = strings.TrimSpace(key)
	for _, name := range variables {
		key = cmp.Or(key, Getenv(name))
	}
	if key == "" {
		return "", fmt.Errorf("%s: %w: set %s", provider, chat.ErrKey, strings.Join(variables, " or "))
	}
	return key, nil
}

// UseKey sends in a header what [Key] finds, unless Authorize takes its place.
func (c *Config) UseKey(header, key string, variables ...string) error {
	if c.Authorize != nil && key == "" {
		return nil
	}
	key, err := Key(c.Provider, key, variables...)
	if err != nil {
		return err
	}
	c.Key = key
	c.Header.Set(header, key)
	return nil
}

// Getenv returns a variable without the spaces and line ends that files leave on it.
func Getenv(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// ParseURL reads a base URL. Its error does not quote it, as it may hold a password.
func ParseURL(baseURL string) (*url.URL, error) {
	u, err := url.Parse(baseURL)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("the base URL must be http:// or https:// and a host")
	}
	u.Host = strings.ToLower(u.Host)
	u.Path = cmp.Or(u.Path, "/")
	return u, nil
}
