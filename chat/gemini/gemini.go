// Package gemini talks to Google's Gemini API.
package gemini

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/internal/wire"
)

const (
	provider = "gemini"
	ownURL   = "https://generativelanguage.googleapis.com"
)

// Config says which model to use and how to reach it. Only Model is required.
type Config struct {
	Model   string
	APIKey  string // by default from GEMINI_API_KEY or GOOGLE_API_KEY
	BaseURL string // by default from GOOGLE_GEMINI_BASE_URL, or Google's own

	// Authorize takes the place of a key. It is called with each request just
	// before that is sent, to add a token that rotates or a signature.
	Authorize func(*http.Request) error

	// ReasoningEffort is a thinking level such as "low" or "high", from Gemini 3 on.
	ReasoningEffort string

	// Thoughts asks for summaries of the model's reasoning.
	Thoughts bool

	// StrictTools has the server hold a call's arguments to its tool's schema.
	StrictTools bool

	// WebSearch and CodeExecution let the model use Google's own tools.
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

// A Model is a Gemini model.
type Model struct {
	client  *wire.Client
	adapter *adapter
}

// New returns a model. It fails with [chat.ErrKey] if there is no key.
func New(c Config) (*Model, error) {
	client, err := connect(c)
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

var validModel = regexp.MustCompile(`^((models|tunedModels)/)?\w[\w.-]*$`) // it goes into a path

func connect(c Config) (*wire.Client, error) {
	if !validModel.MatchString(c.Model) {
		return nil, fmt.Errorf("gemini: Config.Model %q is not the name of a model", c.Model)
	}
	base := cmp.Or(c.BaseURL, wire.Getenv("GOOGLE_GEMINI_BASE_URL"), ownURL)
	config := wire.Config{
		API:        wire.Gemini,
		Provider:   provider,
		Model:      c.Model,
		BaseURL:    base,
		Own:        strings.TrimSuffix(base, "/") == ownURL,
		Header:     http.Header{},
		Authorize:  c.Authorize,
		Extra:      c.Extra,
		Profile:    c.Profile,
		Stall:      c.StallTimeout,
		Retries:    c.MaxRetries,
		HTTPClient: c.HTTPClient,
	}
	if err := config.UseKey("X-Goog-Api-Key", c.APIKey, "GEMINI_API_KEY", "GOOGLE_API_KEY"); err != nil {
		return nil, err
	}
	return wire.New(config)
}

// resource returns a model's name as the API has it in paths.
func resource(model string) string {
	if strings.Contains(model, "/") {
		return model
	}
	return "models/" + model
}
