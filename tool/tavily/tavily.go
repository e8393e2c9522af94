// Package tavily searches the web through Tavily's API.
package tavily

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/tool"
)

const (
	timeout     = time.Minute
	maxResponse = 16 << 20
)

// Config holds what the model does not get to choose.
type Config struct {
	APIKey     string       // by default TAVILY_API_KEY
	BaseURL    string       // by default https://api.tavily.com
	HTTPClient *http.Client // by default http.DefaultClient

	MaxResults     int    // by default 5
	Depth          string // basic, which is the default, advanced, fast or ultra-fast
	IncludeDomains []string
	ExcludeDomains []string
	IncludeAnswer  bool // have Tavily sum up the results
}

// New returns the tool web_search. A key that Tavily refuses, or one that has
// used up its plan, stops the run; the model is told of other failures.
func New(config Config) (*tool.Tool, error) {
	config.APIKey = strings.TrimSpace(cmp.Or(config.APIKey, os.Getenv("TAVILY_API_KEY")))
	if config.APIKey == "" {
		return nil, fmt.Errorf("tavily: %w: set TAVILY_API_KEY", chat.ErrKey)
	}
	config.BaseURL = strings.TrimSuffix(cmp.Or(config.BaseURL, "https://api.tavily.com"), "/")
	config.HTTPClient = cmp.Or(config.HTTPClient, http.DefaultClient)
	const description = "Searches the web. Returns the title, the address and an excerpt of the best pages."
	return tool.New("web_search", description, config.search, tool.Timeout(timeout)), nil
}

type query struct {
	Query     string    `json:"query" jsonschema:"What to search for."`
	Topic     topic     `json:"topic,omitzero"`
	TimeRange timeRange `json:"time_range,omitzero" jsonschema:"How recent the pages must be."`
}

type topic string

func (topic) JSONSchema() *jsonschema.Schema {
	return &jsonschema.Schema{Type: "string", Enum: []any{"general", "news", "finance"}}
}

type timeRange string

func (timeRange) JSONSchema() *jsonschema.Schema {
	return &jsonschema.Schema{Type: "string", Enum: []any{"day", "week", "month", "year"}}
}

type request struct {
	query
	MaxResults     int      `json:"max_results"`
	Depth          string   `json:"search_depth,omitzero"`
	IncludeDomains []string `json:"include_domains,omitempty"`
	ExcludeDomains []string `json:"exclude_domains,omitempty"`
	IncludeAnswer  bool     `json:"include_answer,omitzero"`
}

type findings struct {
	Answer  string `json:"answer,omitzero"`
	Results []struct {
		Title   string `json:"title"`
		URL     string `json:"url"`
		Content string `json:"content"`
	} `json:"results"`
}

func (c Config) search(ctx context.Context, q query) (findings, error) {
	var found findings
	body, err := c.post(ctx, request{q, cmp.Or(c.MaxResults, 5), c.Depth, c.IncludeDomains, c.ExcludeDomains, c.IncludeAnswer})
	if err == nil {
		err = codec.Unmarshal(body, &found)
	}
	if err != nil {
		return findings{}, fmt.Errorf("tavily: %w", err)
	}
	return found, nil
}

func (c Config) post(ctx context.Context, search request) ([]byte, error) {
	body, err := codec.Marshal(search)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.BaseURL+"/search", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+c.APIKey)
	req.Header.Set("Content-Type", "application/json")
	resp, err := c.HTTPClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err = io.ReadAll(http.MaxBytesReader(nil, resp.Body, maxResponse))
	if resp.StatusCode != http.StatusOK {
		return nil, c.refusal(resp.StatusCode, body)
	}
	return body, err
}

func (c Config) refusal(status int, body []byte) error {
	var reply struct{ Detail struct{ Error string } }
	_ = codec.Unmarshal(body, &reply) // a proxy's page has no reason to offer
	reason := strings.ReplaceAll(cmp.Or(reply.Detail.Error, http.StatusText(status)), c.APIKey, "[hidden]")
	err := fmt.Errorf("status %d: %s", status, reason)
	const planLimit, spendingLimit = 432, 433
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden, planLimit, spendingLimit:
		return tool.Fatal(err)
	}
	return err
}
