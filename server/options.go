package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/server/internal/executor"
	"github.com/gyregraph/gyre/store"
)

// An Option configures a [Server].
type Option func(*config)

type config struct {
	key          string
	authenticate func(*http.Request) (string, error)
	roles        func(context.Context, string) (Role, error)
	origins      []string
	webhookHosts []string
	page         http.Handler
	protocols    []Protocol
	descriptions map[string]string
	store        *store.Store
	executor     executor.Executor
	compile      []gyre.CompileOption
	models       []chat.Model
	prices       chat.Prices
	limits       Limits
	log          *slog.Logger
	mistakes     []error
}

// Key makes clients send a key, as x-api-key or as a bearer token. All who have
// it share everything. An empty key is none, so the server stays on loopback.
// Beside [Authenticate], the key is the operator's, and reaches all users' threads.
func Key(key string) Option {
	return func(c *config) { c.key = strings.TrimSpace(key) } // no header can carry the space
}

// Authenticate has a hook name the user behind each request. An error or an
// empty identity refuses the request. Each user sees only their own threads,
// runs, assistants, crons and store items, and nodes read the identity with
// [gyre.Identity]. For as long as a client follows a thread, the hook is asked
// about that request again every minute.
//
// A user can hold a conversation, but not steer the graph: they write only its
// [gyre.InputFields] and their own messages. [Roles] gives some of them more.
func Authenticate(hook func(*http.Request) (identity string, err error)) Option {
	return func(c *config) { c.authenticate = hook }
}

// AllowOrigins lets pages from origins such as "https://app.example.com" call the server.
func AllowOrigins(origins ...string) Option {
	return func(c *config) {
		for _, origin := range origins {
			origin = strings.TrimSuffix(origin, "/")
			if !isOrigin(origin) {
				c.mistakes = append(c.mistakes, fmt.Errorf("the origin %q is not of the form https://HOST or http://HOST:PORT", origin))
			}
			c.origins = append(c.origins, origin)
		}
	}
}

func isOrigin(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Host != "" && !strings.Contains(text, "*") && strings.EqualFold(text, u.Scheme+"://"+u.Host)
}

// AllowWebhooks lets runs report their end to hosts, each written as in its
// URLs: "hooks.example.com", or "10.0.0.7:8080".
func AllowWebhooks(hosts ...string) Option {
	return func(c *config) {
		for _, host := range hosts {
			if host == "" || strings.ContainsAny(host, "/*@ ") {
				c.mistakes = append(c.mistakes, fmt.Errorf("the webhook host %q is not of the form HOST or HOST:PORT", host))
			}
		}
		c.webhookHosts = append(c.webhookHosts, hosts...)
	}
}

// Page serves a web page, such as studio.Handler(), at every path that the API
// does not use. It gets only GET requests, and without a check of the key.
func Page(handler http.Handler) Option { return func(c *config) { c.page = handler } }

// WithStore replaces the database's plain store, for one that searches by meaning, say.
func WithStore(s *store.Store) Option { return func(c *config) { c.store = s } }

// An Executor decides when and where runs execute. Package temporal makes one.
type Executor = executor.Sealed

// WithExecutor hands runs to an executor. Without one they execute in this
// process, or in another that shares the database.
func WithExecutor(e Executor) Option {
	return func(c *config) {
		if c.executor != nil {
			c.mistakes = append(c.mistakes, errors.New("give only one of WithExecutor and APIOnly, once"))
		}
		c.executor = executor.Unseal(e)
	}
}

// APIOnly leaves all runs to the other processes that share the database.
func APIOnly() Option { return WithExecutor(executor.Seal(executor.Local(0))) }

// WithLimits changes those limits that are not zero.
func WithLimits(limits Limits) Option { return func(c *config) { c.limits = limits } }

// WithObserver reports the runs of all graphs to an observer.
func WithObserver(observer gyre.Observer) Option {
	return func(c *config) { c.compile = append(c.compile, gyre.WithObserver(observer)) }
}

// WithModels lets the studio try an edited request on these models. See [gyre.Record].
func WithModels(models ...chat.Model) Option {
	return func(c *config) { c.models = append(c.models, models...) }
}

// WithPrices lets the studio show what recorded calls cost.
func WithPrices(prices chat.Prices) Option { return func(c *config) { c.prices = prices } }

// Logger replaces slog's default logger.
func Logger(log *slog.Logger) Option { return func(c *config) { c.log = log } }
