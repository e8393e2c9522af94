// Package anthropic talks to Claude through Anthropic's Messages API.
package anthropic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"os"
	"regexp"
	"strings"
	"time"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/internal/wire"
)

const provider = "anthropic"

// Config says which model to use and how to reach it. Only Model is required.
type Config struct {
	Model   string
	APIKey  string // by default from ANTHROPIC_API_KEY
	BaseURL string // by default from ANTHROPIC_BASE_URL, or Anthropic's own

	// Thinking lets the model decide how much to think. Models up to Claude
	// 4.5 take a ThinkingBudget instead, of at least 1,024 tokens.
	Thinking       bool
	ThinkingBudget int

	// ReasoningEffort is a level such as "low" or "high".
	ReasoningEffort string

	Cache Cache

	// Extra is merged into the JSON of every request. A nil value removes a member.
	Extra map[string]any

	// StallTimeout ends a request that makes no progress. The default is 5 minutes.
	StallTimeout time.Duration

	// MaxRetries is how often a request is repeated that fails before its reply
	// begins. The default is 2; a negative number means never.
	MaxRetries int

	HTTPClient *http.Client
}

// Cache says how long Anthropic keeps a prompt. Writing to its cache costs a
// little more than plain input, and reading from it much less.
type Cache string

// The cache settings. CacheAuto is five minutes for a request that is likely to
// be continued, one with tools or earlier turns, and otherwise off.
const (
	CacheAuto     Cache = ""
	CacheOff      Cache = "off"
	Cache5Minutes Cache = "5m"
	Cache1Hour    Cache = "1h"
)

// A Model is a Claude model.
type Model struct {
	config Config
	wire   *wire.Client
	sdk    *sdk.Client
}

// New returns a model. It fails with [chat.ErrKey] if there is no key.
func New(c Config) (*Model, error) {
	c.BaseURL = cmp.Or(c.BaseURL, strings.TrimSpace(os.Getenv("ANTHROPIC_BASE_URL")), "https://api.anthropic.com")
	if _, err := wire.Host(c.BaseURL); err != nil {
		return nil, fmt.Errorf("anthropic: %w", err)
	}
	if c.Model == "" {
		return nil, errors.New("anthropic: Config.Model is empty")
	}
	if c.ThinkingBudget != 0 && c.ThinkingBudget < minBudget {
		return nil, fmt.Errorf("anthropic: Config.ThinkingBudget must be at least %d", minBudget)
	}
	key, err := wire.Key(provider, c.APIKey, "ANTHROPIC_API_KEY")
	if err != nil {
		return nil, err
	}
	c.APIKey = "" // so that printing the model does not show it
	m := &Model{config: c}
	m.wire = &wire.Client{Provider: provider, Key: key, Base: c.HTTPClient, Stall: c.StallTimeout, MaxWait: time.Minute}
	m.sdk = new(sdk.NewClient(
		option.WithoutEnvironmentDefaults(),
		option.WithBaseURL(c.BaseURL),
		// The version of the API that this package reads and writes, and its way
		// of taking a key. The SDK's own defaults are those of a later one.
		option.WithHeader("Anthropic-Version", "2023-06-01"),
		option.WithHeader("X-Api-Key", key),
		option.WithHTTPClient(m.wire.HTTP()),
		option.WithMaxRetries(wire.Retries(c.MaxRetries)),
	))
	return m, nil
}

// Older models by name. Any other is taken to be recent.
var (
	noSchemas = regexp.MustCompile(`claude-(3|\w+-4(-[01])?(-\d{8})?$)`) // before 4.5
	unbound   = regexp.MustCompile(`claude-(3|\w+-4)`)                   // thinking is not tied to its prefix
)

// Describe implements [chat.Describer].
func (m *Model) Describe() chat.Info {
	schemas := !noSchemas.MatchString(m.config.Model)
	return chat.Info{Provider: provider, Model: m.config.Model, Schemas: schemas, SchemasWithTools: schemas}
}

// Stream implements [chat.Model].
func (m *Model) Stream(ctx context.Context, req chat.Request) iter.Seq2[chat.Chunk, error] {
	return m.wire.Stream(ctx, func() (wire.Call, error) {
		c, err := wire.Prepare(req, wire.Dialect{
			Provider:   provider,
			Schema:     m.Describe().Holds(req) && wire.Closed(req.Schema, false),
			Accepts:    func(b chat.Block) bool { return wire.IsPicture(b) || wire.IsPDF(b) },
			UserAtEnds: true,
		})
		if err != nil {
			return wire.Call{}, err
		}
		body := m.body(c)
		var options []option.RequestOption
		if thinking, _ := body["thinking"].(wire.Object); thinking["block_binding"] != nil {
			options = append(options, option.WithHeader("anthropic-beta", "thinking-binding-controls-2026-08-01"))
		}
		data, err := wire.Encode(body, m.config.Extra)
		send := func(ctx context.Context) error { return m.sdk.Post(ctx, "v1/messages", data, nil, options...) }
		return wire.Call{Conversation: c, Send: send, Read: (&reader{open: map[int]*openBlock{}}).read}, err
	})
}
