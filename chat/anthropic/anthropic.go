// Package anthropic talks to Claude through Anthropic's Messages API.
package anthropic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"strings"
	"time"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/internal/wire"
)

const (
	provider = "anthropic"
	ownURL   = "https://api.anthropic.com"
	version  = "2023-06-01" // of the API, as this package reads and writes it
)

// Config says which model to use and how to reach it. Only Model is required.
type Config struct {
	Model   string
	APIKey  string // by default from ANTHROPIC_API_KEY
	BaseURL string // by default from ANTHROPIC_BASE_URL, or Anthropic's own

	// Authorize takes the place of a key. It is called with each request just
	// before that is sent, to add a token that rotates or a signature.
	Authorize func(*http.Request) error

	// Thinking lets the model decide how much to think, and ThinkingBudget gives
	// it at least 1,024 tokens for that. A model that takes only the other gets
	// that. A request's Temperature yields to either.
	Thinking       bool
	ThinkingBudget int

	// ReasoningEffort is a level such as "low" or "high".
	ReasoningEffort string

	Cache Cache

	// StrictTools has the server hold a call's arguments to its tool's schema,
	// unless that has a map, a value of any type or a reference.
	StrictTools bool

	// WebSearch and CodeExecution let the model use Anthropic's own tools.
	WebSearch     bool
	CodeExecution bool

	// Extra is merged into the JSON of every request. A nil value removes a
	// member, and "tools" are added to the request's own.
	Extra map[string]any

	// Profile changes what the server is taken to accept.
	Profile func(*chat.Profile)

	// StallTimeout ends a request that makes no progress. The default is 5 minutes.
	StallTimeout time.Duration

	// MaxRetries is how often a request is repeated that fails before its reply
	// begins, or gets an empty one. The default is 2; a negative number means never.
	MaxRetries int

	HTTPClient *http.Client
}

// Cache says how long Anthropic keeps a prompt. Writing to its cache costs a
// little more than plain input, and reading from it much less.
type Cache string

// The cache settings. CacheAuto is five minutes for a request that is likely to
// be continued, one with tools or earlier turns, and for long instructions.
const (
	CacheAuto     Cache = ""
	CacheOff      Cache = "off"
	Cache5Minutes Cache = "5m"
	Cache1Hour    Cache = "1h"
)

// A Model is a Claude model.
type Model struct {
	client  *wire.Client
	adapter *adapter
}

// New returns a model. It fails with [chat.ErrKey] if there is no key.
func New(c Config) (*Model, error) {
	if c.Model == "" {
		return nil, errors.New("anthropic: Config.Model is empty")
	}
	if c.ThinkingBudget != 0 && c.ThinkingBudget < minBudget {
		return nil, fmt.Errorf("anthropic: Config.ThinkingBudget must be at least %d", minBudget)
	}
	base := cmp.Or(c.BaseURL, wire.Getenv("ANTHROPIC_BASE_URL"), ownURL)
	config := wire.Config{
		API:        wire.Messages,
		Provider:   provider,
		Model:      c.Model,
		BaseURL:    base,
		Own:        strings.TrimSuffix(base, "/") == ownURL,
		Header:     http.Header{"Anthropic-Version": {version}},
		Authorize:  c.Authorize,
		Extra:      c.Extra,
		Profile:    c.Profile,
		Stall:      c.StallTimeout,
		Retries:    c.MaxRetries,
		HTTPClient: c.HTTPClient,
	}
	if err := config.UseKey("X-Api-Key", c.APIKey, "ANTHROPIC_API_KEY"); err != nil {
		return nil, err
	}
	client, err := wire.New(config)
	if err != nil {
		return nil, err
	}
	return &Model{client, &adapter{c}}, nil
}

// Describe implements [chat.Describer].
func (m *Model) Describe() chat.Info { return m.client.Describe() }

// Stream implements [chat.Model].
func (m *Model) Stream(ctx context.Context, req chat.Request) iter.Seq2[chat.Chunk, error] {
	return m.client.Stream(ctx, req, m.adapter)
}
