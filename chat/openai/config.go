// Package openai talks to OpenAI and to servers that speak its APIs, such as
// DeepSeek, Groq, Mistral, OpenRouter, Ollama, vLLM and llama.cpp.
package openai

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/internal/wire"
)

// Config says which model to use and how to reach it. Only Model is required.
type Config struct {
	Model string

	// Provider is one of [Providers], and selects a server with its quirks.
	// Its key is then read from a variable such as DEEPSEEK_API_KEY, and
	// DEEPSEEK_BASE_URL can point elsewhere. The default is "openai", unless
	// BaseURL is set: no key from the environment goes to an unknown server.
	Provider string
	BaseURL  string // such as "http://localhost:8000/v1"
	APIKey   string

	// ReasoningEffort is a level such as "low" or "high".
	ReasoningEffort string

	// Extra is merged into the JSON of every request. A nil value removes a member.
	Extra map[string]any

	// StallTimeout ends a request that makes no progress. The default is 5 minutes.
	StallTimeout time.Duration

	// MaxRetries is how often a request is repeated that fails before its reply
	// begins. The default is 2; a negative number means never.
	MaxRetries int

	HTTPClient *http.Client
}

var baseURLs = map[string]string{
	"openai":     "https://api.openai.com/v1",
	"deepseek":   "https://api.deepseek.com",
	"groq":       "https://api.groq.com/openai/v1",
	"mistral":    "https://api.mistral.ai/v1",
	"ollama":     "http://localhost:11434/v1",
	"openrouter": "https://openrouter.ai/api/v1",
	"together":   "https://api.together.xyz/v1",
	"xai":        "https://api.x.ai/v1",
}

// Providers returns the names that [Config] knows.
func Providers() []string { return slices.Sorted(maps.Keys(baseURLs)) }

// openAIModel recognises OpenAI's own models behind Azure or a proxy.
var openAIModel = regexp.MustCompile(`^(gpt-\d|o\d|chatgpt-)`)

// A server is a Config with everything looked up.
type server struct {
	model, effort string
	extra         wire.Object
	wire          *wire.Client
	sdk           sdk.Client
}

func connect(c Config) (*server, error) {
	if c.Model == "" {
		return nil, errors.New("openai: Config.Model is empty")
	}
	if err := c.locate(); err != nil {
		return nil, err
	}
	s := &server{model: c.Model, effort: c.ReasoningEffort, extra: c.Extra}
	s.wire = &wire.Client{Provider: c.Provider, Key: c.APIKey, Base: c.HTTPClient, Stall: c.StallTimeout, MaxWait: time.Minute}

	// NewClient would send OpenAI's key and headers from the environment to any server.
	s.sdk.Options = []option.RequestOption{
		option.WithBaseURL(c.BaseURL),
		option.WithAPIKey(c.APIKey),
		option.WithHTTPClient(s.wire.HTTP()),
		option.WithMaxRetries(wire.Retries(c.MaxRetries)),
	}
	if strings.HasPrefix(c.BaseURL, baseURLs["openai"]) {
		if id := os.Getenv("OPENAI_ORG_ID"); id != "" {
			s.sdk.Options = append(s.sdk.Options, option.WithOrganization(id))
		}
		if id := os.Getenv("OPENAI_PROJECT_ID"); id != "" {
			s.sdk.Options = append(s.sdk.Options, option.WithProject(id))
		}
	}
	return s, nil
}

// locate fills in the address and the key, and names the provider found there.
func (c *Config) locate() error {
	named := c.Provider // whose variables apply
	if c.BaseURL == "" {
		named = cmp.Or(named, "openai")
		c.BaseURL = cmp.Or(strings.TrimSpace(os.Getenv(strings.ToUpper(named)+"_BASE_URL")), baseURLs[named])
	}
	if named != "" && baseURLs[named] == "" {
		return fmt.Errorf("openai: unknown provider %q: use one of %s, or only BaseURL", named, strings.Join(Providers(), ", "))
	}
	host, err := wire.Host(c.BaseURL)
	if err != nil {
		return fmt.Errorf("%s: %w", cmp.Or(named, "openai"), err)
	}
	found := ""
	for name, url := range baseURLs {
		if strings.HasPrefix(url+"/", "https://"+host+"/") && strings.HasPrefix(c.BaseURL, "https:") {
			found = name
		}
	}
	if named = cmp.Or(named, found); named != "" {
		c.APIKey, err = wire.Key(named, c.APIKey, strings.ToUpper(named)+"_API_KEY")
		if err != nil && found != "" { // a server of one's own may need no key
			return err
		}
	}
	c.APIKey = strings.TrimSpace(c.APIKey)
	if openAIModel.MatchString(c.Model) {
		host = "openai"
	}
	c.Provider = cmp.Or(c.Provider, found, host)
	return nil
}

// noSchemas are OpenAI's models from before structured output.
var noSchemas = regexp.MustCompile(`^gpt-(3|4$|4-)`)

func (s *server) describe() chat.Info {
	info := chat.Info{Provider: s.wire.Provider, Model: s.model}
	switch info.Provider {
	case "openai":
		info.Schemas = !noSchemas.MatchString(s.model)
		info.SchemasWithTools = info.Schemas
	case "mistral", "ollama", "xai":
		info.Schemas = true
	}
	return info
}

// post returns the function that sends body to path.
func (s *server) post(path string, body wire.Object) (wire.Send, error) {
	data, err := wire.Encode(body, s.extra)
	return func(ctx context.Context) error { return s.sdk.Post(ctx, path, data, nil) }, err
}
