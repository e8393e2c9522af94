package mcp

import (
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/auth"
)

// A Server says how to reach an MCP server: by a Command or at a URL.
type Server struct {
	// Name, if set, goes before the names of the server's tools: name_tool.
	Name string

	// Command starts a server that speaks over standard input and output. It
	// gets Env and basics such as PATH and HOME, but no other variable of this
	// process, whose keys are none of its business.
	Command string
	Args    []string
	Env     map[string]string
	Dir     string

	// URL is the endpoint of a streamable HTTP server. Headers go to its
	// origin alone, wherever a redirect leads.
	URL     string
	Headers map[string]string

	// HTTPClient, if set, makes the requests. One from package oauth2 renews
	// its token by itself. OAuth instead follows the protocol's own way to sign
	// in, with a handler from the MCP SDK's package auth.
	HTTPClient *http.Client
	OAuth      auth.OAuthHandler

	// Elicitation lets the server ask a person for input during a call. The run
	// then pauses with a [Question], so it needs a thread.
	Elicitation bool

	// Only, if not nil, lists the tools to use, and Except those to leave out,
	// both by the server's own names for them.
	Only, Except []string
}

func (s Server) check() error {
	if (s.Command == "") == (s.URL == "") {
		return errors.New("it needs either a command or a URL")
	}
	if u, err := url.Parse(s.URL); s.URL != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		return errors.New("its URL is not a valid http:// or https:// address")
	}
	return nil
}

func (s Server) offers(tool string) bool {
	return (s.Only == nil || slices.Contains(s.Only, tool)) && !slices.Contains(s.Except, tool)
}
