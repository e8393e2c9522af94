// Package vertex signs the Gemini and Anthropic adapters in to Google's Vertex AI.
package vertex

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"golang.org/x/oauth2"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/anthropic"
	"github.com/gyregraph/gyre/chat/gemini"
	"github.com/gyregraph/gyre/chat/internal/wire"
)

// Scope is the OAuth scope that credentials need.
const Scope = "https://www.googleapis.com/auth/cloud-platform"

// version is Vertex's name for the version of Anthropic's API that the adapter speaks.
const version = `"vertex-2023-10-16"`

// These go into a host's name or a path.
var (
	validLocation = regexp.MustCompile(`^[a-z0-9-]+$`)
	validSegment  = regexp.MustCompile(`^\w[\w.:@-]*$`)
)

// Config says which project to use and how to sign in.
type Config struct {
	Project  string
	Location string // such as "europe-west1" or "eu"; the default is "global"

	// Credentials are such as DefaultTokenSource in golang.org/x/oauth2/google
	// returns for [Scope].
	Credentials oauth2.TokenSource

	Endpoint string // by default Google's own for the location
}

// A Project is a Google Cloud project in one location.
type Project struct {
	endpoint string
	path     string
	tokens   oauth2.TokenSource
}

// New returns a project. It contacts nothing until a model is asked.
func New(c Config) (*Project, error) {
	c.Location = cmp.Or(c.Location, "global")
	switch {
	case !validSegment.MatchString(c.Project):
		return nil, fmt.Errorf("vertex: Config.Project %q is not the ID of a project", c.Project)
	case !validLocation.MatchString(c.Location):
		return nil, fmt.Errorf("vertex: Config.Location %q is not a location", c.Location)
	case c.Credentials == nil:
		return nil, fmt.Errorf("vertex: %w: set Config.Credentials", chat.ErrKey)
	}
	return &Project{
		endpoint: strings.TrimSuffix(cmp.Or(c.Endpoint, endpoint(c.Location)), "/"),
		path:     "/v1/projects/" + c.Project + "/locations/" + c.Location,
		tokens:   oauth2.ReuseTokenSource(nil, c.Credentials),
	}, nil
}

func endpoint(location string) string {
	switch location {
	case "global":
		return "https://aiplatform.googleapis.com"
	case "us", "eu":
		return "https://aiplatform." + location + ".rep.googleapis.com"
	}
	return "https://" + location + "-aiplatform.googleapis.com"
}

// Gemini returns c set to reach the project, for [gemini.New] or [gemini.NewEmbedder].
func (p *Project) Gemini(c gemini.Config) gemini.Config {
	c.BaseURL = p.endpoint + p.path + "/publishers/google"
	c.APIKey = ""
	c.Profile = wire.Chain(wire.GeminiOnVertex, c.Profile)
	c.Authorize = func(req *http.Request) error {
		req.URL.Path = strings.Replace(req.URL.Path, "/google/v1beta/", "/google/", 1)
		return p.sign(req)
	}
	return c
}

// Claude returns c set to reach the project, for [anthropic.New].
func (p *Project) Claude(c anthropic.Config) anthropic.Config {
	model := c.Model
	c.BaseURL = p.endpoint + p.path + "/publishers/anthropic"
	c.APIKey = ""
	c.Profile = wire.Chain(wire.ClaudeOnCloud, c.Profile)
	c.Authorize = func(req *http.Request) error {
		if err := translate(req, model); err != nil {
			return err
		}
		return p.sign(req)
	}
	return c
}

// translate turns a request to the Messages API into Vertex's form of it, which
// has the model in its path and the version in its body.
func translate(req *http.Request, model string) error {
	if !validSegment.MatchString(model) {
		return fmt.Errorf("%q is not the name of a model", model)
	}
	req.URL.Path = strings.TrimSuffix(req.URL.Path, "/v1/messages") + "/models/" + model + ":streamRawPredict"
	req.Header.Del("Anthropic-Version")
	_, err := wire.Rewrite(req, func(members map[string]wire.Raw) {
		delete(members, "model")
		if members["anthropic_version"] == nil {
			members["anthropic_version"] = wire.Raw(version)
		}
	})
	return err
}

func (p *Project) sign(req *http.Request) error {
	token, err := p.tokens.Token()
	if err != nil {
		return err
	}
	token.SetAuthHeader(req)
	return nil
}
