// Package azure signs the adapters in to Azure OpenAI, and to Claude on
// Microsoft Foundry.
package azure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/anthropic"
	"github.com/gyregraph/gyre/chat/internal/wire"
	"github.com/gyregraph/gyre/chat/openai"
)

// The audiences of Entra ID tokens.
const (
	openAIScope  = "https://cognitiveservices.azure.com/.default"
	foundryScope = "https://ai.azure.com/.default"
)

// refreshMargin is how long before its end a token is replaced.
const refreshMargin = 5 * time.Minute

// Config says where a resource is and how to sign in: with a Credential or a key.
type Config struct {
	// Endpoint is such as "https://NAME.openai.azure.com" or
	// "https://NAME.services.ai.azure.com". Any path on it is ignored.
	Endpoint string

	Credential azcore.TokenCredential // such as one from the module azidentity
	APIKey     string
}

// A Resource is an Azure resource that has deployments of models.
type Resource struct {
	endpoint     string
	openAISignIn func(*http.Request) error
	claudeSignIn func(*http.Request) error
}

// New returns a resource. It contacts nothing until a model is asked.
func New(c Config) (*Resource, error) {
	endpoint, err := wire.ParseURL(c.Endpoint)
	if err != nil {
		return nil, fmt.Errorf("azure: Config.Endpoint: %w", err)
	}
	r := &Resource{endpoint: (&url.URL{Scheme: endpoint.Scheme, Host: endpoint.Host}).String()}
	switch key := strings.TrimSpace(c.APIKey); {
	case c.Credential != nil && key != "":
		return nil, errors.New("azure: Config has both a Credential and an APIKey")
	case c.Credential != nil:
		r.openAISignIn = (&tokens{credential: c.Credential, scope: openAIScope}).authorize
		r.claudeSignIn = (&tokens{credential: c.Credential, scope: foundryScope}).authorize
	case key != "":
		r.openAISignIn = withKey("Api-Key", key)
		r.claudeSignIn = withKey("X-Api-Key", key)
	default:
		return nil, fmt.Errorf("azure: %w: set Config.Credential or Config.APIKey", chat.ErrKey)
	}
	return r, nil
}

// OpenAI returns c set to reach the resource through Azure's v1 API, for
// [openai.NewResponses], [openai.New] or [openai.NewEmbedder]. Its Model is the
// name of a deployment. For a model that is not OpenAI's, set its Provider too.
func (r *Resource) OpenAI(c openai.Config) openai.Config {
	c.Provider = cmp.Or(c.Provider, "openai")
	c.BaseURL = r.endpoint + "/openai/v1"
	c.APIKey = ""
	c.Authorize = r.openAISignIn
	return c
}

// Claude returns c set to reach the resource, for [anthropic.New]. Its Model is
// the name of a deployment.
func (r *Resource) Claude(c anthropic.Config) anthropic.Config {
	c.BaseURL = r.endpoint + "/anthropic"
	c.APIKey = ""
	c.Authorize = r.claudeSignIn
	return c
}

func withKey(header, key string) func(*http.Request) error {
	return func(req *http.Request) error {
		req.Header.Set(header, key)
		return nil
	}
}

// tokens keeps a token until it is due, since some credentials start a process for each.
type tokens struct {
	credential azcore.TokenCredential
	scope      string
	latest     atomic.Pointer[azcore.AccessToken]
}

func (t *tokens) authorize(req *http.Request) error {
	token, err := t.get(req.Context())
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+token)
	return nil
}

func (t *tokens) get(ctx context.Context) (string, error) {
	if latest := t.latest.Load(); latest != nil && time.Until(latest.ExpiresOn) > refreshMargin {
		return latest.Token, nil
	}
	fresh, err := t.credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{t.scope}})
	if err != nil {
		return "", err
	}
	t.latest.Store(&fresh)
	return fresh.Token, nil
}
