// Package gemini talks to Google's Gemini API.
package gemini

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"os"
	"regexp"
	"strings"
	"time"

	"google.golang.org/genai"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/internal/wire"
)

const provider = "gemini"

// Config says which model to use and how to reach it. Only Model is required.
type Config struct {
	Model   string
	APIKey  string // by default from GEMINI_API_KEY or GOOGLE_API_KEY
	BaseURL string // by default from GOOGLE_GEMINI_BASE_URL, or Google's own

	// ReasoningEffort is a thinking level such as "low" or "high", from Gemini 3 on.
	ReasoningEffort string

	// Thoughts asks for summaries of the model's reasoning.
	Thoughts bool

	// Extra is merged into the JSON of every request. A nil value removes a member.
	Extra map[string]any

	// StallTimeout ends a request that makes no progress. The default is 5 minutes.
	StallTimeout time.Duration

	// MaxRetries is how often a request is repeated that fails before its reply
	// begins. The default is 2; a negative number means never.
	MaxRetries int

	HTTPClient *http.Client
}

// A Model is a Gemini model.
type Model struct {
	config Config
	wire   *wire.Client
	sdk    *genai.Client
}

var (
	validModel = regexp.MustCompile(`^((models|tunedModels)/)?\w[\w.-]*$`) // it goes into a path
	before3    = regexp.MustCompile(`gemini-[12]\b`)
)

// New returns a model. It fails with [chat.ErrKey] if there is no key.
func New(c Config) (*Model, error) {
	if !validModel.MatchString(c.Model) {
		return nil, fmt.Errorf("gemini: Config.Model %q is not the name of a model", c.Model)
	}
	base := cmp.Or(c.BaseURL, strings.TrimSpace(os.Getenv("GOOGLE_GEMINI_BASE_URL")), "https://generativelanguage.googleapis.com/")
	if _, err := wire.Host(base); err != nil {
		return nil, fmt.Errorf("gemini: %w", err)
	}
	key, err := wire.Key(provider, c.APIKey, "GEMINI_API_KEY", "GOOGLE_API_KEY")
	if err != nil {
		return nil, err
	}
	c.APIKey = "" // so that printing the model does not show it

	// This SDK ignores the wait that a server asks for, so it may sit out none.
	m := &Model{config: c, wire: &wire.Client{Provider: provider, Key: key, Base: c.HTTPClient, Stall: c.StallTimeout}}
	m.sdk, err = genai.NewClient(context.Background(), &genai.ClientConfig{
		Backend:    genai.BackendGeminiAPI,
		APIKey:     key,
		HTTPClient: m.wire.HTTP(),
		HTTPOptions: genai.HTTPOptions{
			BaseURL:    base,
			APIVersion: "v1beta",
			RetryOptions: &genai.HTTPRetryOptions{
				Attempts:     new(int32(1 + wire.Retries(c.MaxRetries))),
				InitialDelay: new(0.5),
				Jitter:       new(0.25),
			},
		},
	})
	if err != nil {
		return nil, fmt.Errorf("gemini: %w", err)
	}
	return m, nil
}

// Describe implements [chat.Describer].
func (m *Model) Describe() chat.Info {
	name := m.config.Model
	return chat.Info{Provider: provider, Model: name, Schemas: true, SchemasWithTools: !before3.MatchString(name)}
}

// Stream implements [chat.Model].
func (m *Model) Stream(ctx context.Context, req chat.Request) iter.Seq2[chat.Chunk, error] {
	return m.wire.Stream(ctx, func() (wire.Call, error) {
		c, err := wire.Prepare(req, wire.Dialect{Provider: provider, Schema: m.Describe().Holds(req), Accepts: accepts, UserAtEnds: true})
		if err != nil {
			return wire.Call{}, err
		}
		send, err := m.post(m.body(c))
		return wire.Call{Conversation: c, Send: send, Read: new(reader).read}, err
	})
}

// post has the SDK send body as it is. The SDK's own types would round large
// numbers in arguments and reorder the members of schemas.
func (m *Model) post(body wire.Object) (wire.Send, error) {
	data, err := wire.Encode(body, m.config.Extra)
	var raw map[string]json.RawMessage
	if err == nil {
		err = wire.Decode(data, &raw)
	}
	members := wire.Object{}
	for name, value := range raw {
		members[name] = value
	}
	return func(ctx context.Context) error {
		config := &genai.GenerateContentConfig{HTTPOptions: &genai.HTTPOptions{
			ExtrasRequestProvider: func(map[string]any) map[string]any { return members },
		}}
		for _, err := range m.sdk.Models.GenerateContentStream(ctx, m.config.Model, nil, config) {
			return err
		}
		return nil
	}, err
}
