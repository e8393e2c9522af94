// Package bedrock signs the Anthropic adapter in to Amazon Bedrock.
package bedrock

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/anthropic"
	"github.com/gyregraph/gyre/chat/internal/wire"
)

// version is Bedrock's name for the version of the API that the adapter speaks.
const version = `"bedrock-2023-05-31"`

var validRegion = regexp.MustCompile(`^[a-z0-9-]+$`) // it goes into a host's name

// A Runtime is Bedrock's runtime in one region.
type Runtime struct {
	config  aws.Config
	baseURL string
	signer  *v4.Signer
}

// New returns the runtime of config's Region, or at its BaseEndpoint. Requests
// carry the token of its BearerAuthTokenProvider, as for a Bedrock API key, if
// that is its preferred or its only way to sign in, and are otherwise signed
// with its Credentials. Nothing is contacted until a model is asked.
func New(config aws.Config) (*Runtime, error) {
	if !validRegion.MatchString(config.Region) {
		return nil, errors.New("bedrock: the configuration's Region is empty or not a region")
	}
	// A configuration that signs in by SSO has a bearer token too, which is not for Bedrock.
	prefersBearer := len(config.AuthSchemePreference) > 0 && config.AuthSchemePreference[0] == "httpBearerAuth"
	switch {
	case config.BearerAuthTokenProvider != nil && (prefersBearer || config.Credentials == nil):
		config.Credentials = nil
	case config.Credentials == nil:
		return nil, fmt.Errorf("bedrock: %w: the configuration has no Credentials", chat.ErrKey)
	default:
		if _, cached := config.Credentials.(*aws.CredentialsCache); !cached {
			config.Credentials = aws.NewCredentialsCache(config.Credentials)
		}
	}
	baseURL := cmp.Or(aws.ToString(config.BaseEndpoint), "https://bedrock-runtime."+config.Region+".amazonaws.com")
	return &Runtime{config: config, baseURL: baseURL, signer: v4.NewSigner()}, nil
}

// Claude returns c set to reach Bedrock, for [anthropic.New]. Its Model is the
// ID or the ARN of a model or of an inference profile.
func (r *Runtime) Claude(c anthropic.Config) anthropic.Config {
	client := *cmp.Or(c.HTTPClient, http.DefaultClient)
	client.Transport = transport{cmp.Or(client.Transport, http.DefaultTransport)}
	model := c.Model

	c.BaseURL = r.baseURL
	c.APIKey = ""
	c.HTTPClient = &client
	c.Profile = wire.Chain(wire.ClaudeOnCloud, c.Profile)
	c.Authorize = func(req *http.Request) error {
		body, err := translate(req, model)
		if err != nil {
			return err
		}
		return r.sign(req, body)
	}
	return c
}

// translate turns a request to the Messages API into Bedrock's form of it, which
// has the model in its path, and the version and the betas in its body.
func translate(req *http.Request, model string) ([]byte, error) {
	const method = "/invoke-with-response-stream"
	base := strings.TrimSuffix(req.URL.Path, "/v1/messages")
	req.URL.Path = base + "/model/" + model + method
	req.URL.RawPath = base + "/model/" + url.QueryEscape(model) + method // AWS escapes colons too

	betas := strings.FieldsFunc(req.Header.Get("Anthropic-Beta"), func(r rune) bool { return r == ',' || r == ' ' })
	req.Header.Del("Anthropic-Beta")
	req.Header.Del("Anthropic-Version")
	return wire.Rewrite(req, func(members map[string]wire.Raw) {
		delete(members, "model")
		delete(members, "stream")
		if members["anthropic_version"] == nil {
			members["anthropic_version"] = wire.Raw(version)
		}
		if len(betas) > 0 {
			betas = append(betas, wire.Unpack[[]string](string(members["anthropic_beta"]))...)
			members["anthropic_beta"] = wire.Raw(wire.Pack(betas))
		}
	})
}

func (r *Runtime) sign(req *http.Request, body []byte) error {
	ctx := req.Context()
	if r.config.Credentials == nil {
		token, err := r.config.BearerAuthTokenProvider.RetrieveBearerToken(ctx)
		if err != nil {
			return err
		}
		req.Header.Set("Authorization", "Bearer "+token.Value)
		return nil
	}
	credentials, err := r.config.Credentials.Retrieve(ctx)
	if err != nil {
		return err
	}
	hash := sha256.Sum256(body)
	return r.signer.SignHTTP(ctx, credentials, req, hex.EncodeToString(hash[:]), "bedrock", r.config.Region, time.Now())
}
