// Package openai talks to OpenAI and to servers that speak its APIs, such as
// DeepSeek, Groq, Mistral, OpenRouter, Ollama, vLLM and llama.cpp.
package openai

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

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
	BaseURL  string // such as "http://localhost:8000/v1"; a query is kept
	APIKey   string

	// Authorize takes the place of a key. It is called with each request just
	// before that is sent, to add a token that rotates or a signature.
	Authorize func(*http.Request) error

	// ReasoningEffort is a level such as "low" or "high".
	ReasoningEffort string

	// StrictTools has the server hold a call's arguments to its tool's schema,
	// unless that has a map or a value of any type.
	StrictTools bool

	// WebSearch and CodeExecution let the model use the provider's own tools.
	// Only the Responses API has the second.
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

var baseURLs = map[string]string{
	"openai":     "https://api.openai.com/v1",
	"deepseek":   "https://api.deepseek.com",
	"groq":       "https://api.groq.com/openai/v1",
	"llamacpp":   "http://localhost:8080/v1",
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

// settings are what a Config says about the content of requests.
type settings struct {
	model         string
	effort        string
	strictTools   bool
	webSearch     bool
	codeExecution bool
}

func (c *Config) settings() settings {
	return settings{
		model:         c.Model,
		effort:        c.ReasoningEffort,
		strictTools:   c.StrictTools,
		webSearch:     c.WebSearch,
		codeExecution: c.CodeExecution,
	}
}

func connect(c Config, api wire.API) (*wire.Client, error) {
	if c.Model == "" {
		return nil, errors.New("openai: Config.Model is empty")
	}
	named := c.Provider // whose variables apply
	if c.BaseURL == "" {
		named = cmp.Or(named, "openai")
		c.BaseURL = cmp.Or(wire.Getenv(strings.ToUpper(named)+"_BASE_URL"), baseURLs[named])
	}
	if named != "" && baseURLs[named] == "" {
		return nil, fmt.Errorf("openai: unknown provider %q: use one of %s, or only BaseURL", named, strings.Join(Providers(), ", "))
	}
	base, err := wire.ParseURL(c.BaseURL)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", cmp.Or(named, "openai"), err)
	}
	hosted := providerAt(base)
	named = cmp.Or(named, hosted)

	key := strings.TrimSpace(c.APIKey)
	if named != "" && c.Authorize == nil {
		key, err = wire.Key(named, key, strings.ToUpper(named)+"_API_KEY")
		if err != nil && hosted != "" { // a server of one's own may need no key
			return nil, err
		}
	}
	provider := cmp.Or(c.Provider, hosted)
	if provider == "" && openAIModel.MatchString(c.Model) {
		provider = "openai"
	}
	return wire.New(wire.Config{
		API:        api,
		Provider:   cmp.Or(provider, base.Hostname()),
		Model:      c.Model,
		BaseURL:    c.BaseURL,
		Own:        hosted != "" && hosted != "openrouter",
		Header:     header(key, hosted),
		Key:        key,
		Authorize:  c.Authorize,
		Extra:      c.Extra,
		Profile:    c.Profile,
		Stall:      c.StallTimeout,
		Retries:    c.MaxRetries,
		HTTPClient: c.HTTPClient,
	})
}

// providerAt returns the provider whose hosted service is at base, if any.
func providerAt(base *url.URL) string {
	for name, address := range baseURLs {
		if base.Scheme == "https" && strings.HasPrefix(address+"/", "https://"+base.Hostname()+"/") {
			return name
		}
	}
	return ""
}

func header(key, hosted string) http.Header {
	h := http.Header{}
	if key != "" {
		h.Set("Authorization", "Bearer "+key)
	}
	for name, variable := range map[string]string{"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"} {
		if value := wire.Getenv(variable); value != "" && hosted == "openai" {
			h.Set(name, value)
		}
	}
	return h
}
