package models_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/smithy-go/auth/bearer"
	"github.com/aws/smithy-go/eventstream"
	"github.com/tidwall/gjson"
	"golang.org/x/oauth2"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/anthropic"
	"github.com/gyregraph/gyre/chat/azure"
	"github.com/gyregraph/gyre/chat/bedrock"
	"github.com/gyregraph/gyre/chat/gemini"
	"github.com/gyregraph/gyre/chat/openai"
	"github.com/gyregraph/gyre/chat/vertex"
)

// A cloud is a local server that keeps the latest request that it got.
type cloud struct {
	URL     string
	request *http.Request
	body    gjson.Result
}

func newCloud(t *testing.T, respond func(w http.ResponseWriter)) *cloud {
	// None of these may be sent, or stand in for the credentials that are given.
	for _, name := range []string{"OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "AWS_BEARER_TOKEN_BEDROCK"} {
		t.Setenv(name, "from-the-environment")
	}
	c := &cloud{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if header := fmt.Sprint(r.Header); strings.Contains(header, "from-the-environment") {
			t.Errorf("it was sent %s", header)
		}
		c.request = r
		c.body = gjson.ParseBytes(must(io.ReadAll(r.Body)))
		respond(w)
	}))
	t.Cleanup(server.Close)
	c.URL = server.URL
	return c
}

func sayingHi(wire string) func(http.ResponseWriter) {
	return func(w http.ResponseWriter) { fmt.Fprint(w, openings[wire], closings[wire]) }
}

// ask has a model say "Hi", and checks the path and one header of its request.
func (c *cloud) ask(t *testing.T, model chat.Model, path, header, value string) {
	t.Helper()
	equal(t, "reply", generate(t, model, withTool).Text(), "Hi")
	equal(t, "path", c.request.RequestURI, path)
	equal(t, header, c.request.Header.Get(header), value)
}

// rotating gives out numbered tokens. The first is about to expire.
type rotating struct {
	issued int
	err    error
}

func (r *rotating) next() (string, time.Time) {
	r.issued++
	return fmt.Sprint("token-number-", r.issued), time.Now().Add(time.Duration(r.issued-1) * time.Hour)
}

func (r *rotating) GetToken(_ context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	token, expiry := r.next()
	return azcore.AccessToken{Token: token + " for " + options.Scopes[0], ExpiresOn: expiry}, r.err
}

func (r *rotating) Token() (*oauth2.Token, error) {
	token, expiry := r.next()
	return &oauth2.Token{AccessToken: token, Expiry: expiry}, r.err
}

func (r *rotating) Retrieve(context.Context) (aws.Credentials, error) {
	token, expiry := r.next()
	return aws.Credentials{AccessKeyID: "AKID", SecretAccessKey: awsSecret, SessionToken: token, CanExpire: true, Expires: expiry}, r.err
}

func TestAzure(t *testing.T) {
	c := newCloud(t, sayingHi("openai-responses"))
	resource := must(azure.New(azure.Config{Endpoint: c.URL + "/openai/", Credential: &rotating{}}))
	model := must(openai.NewResponses(resource.OpenAI(openai.Config{Model: "my-deployment"})))
	for _, n := range []string{"1", "2", "2"} {
		c.ask(t, model, "/openai/v1/responses", "Authorization", "Bearer token-number-"+n+" for https://cognitiveservices.azure.com/.default")
	}
	expect(t, c.body, map[string]string{"model": `"my-deployment"`})

	c = newCloud(t, sayingHi("openai-chat"))
	resource = must(azure.New(azure.Config{Endpoint: c.URL, APIKey: testKey}))
	c.ask(t, must(openai.New(resource.OpenAI(openai.Config{Model: "d"}))), "/openai/v1/chat/completions", "Api-Key", testKey)

	c = newCloud(t, sayingHi("anthropic"))
	resource = must(azure.New(azure.Config{Endpoint: c.URL, APIKey: testKey}))
	c.ask(t, must(anthropic.New(resource.Claude(anthropic.Config{Model: "d"}))), "/anthropic/v1/messages", "X-Api-Key", testKey)
	resource = must(azure.New(azure.Config{Endpoint: c.URL, Credential: &rotating{}}))
	claude := must(anthropic.New(resource.Claude(anthropic.Config{Model: "d"})))
	c.ask(t, claude, "/anthropic/v1/messages", "Authorization", "Bearer token-number-1 for https://ai.azure.com/.default")
}

func TestVertex(t *testing.T) {
	c := newCloud(t, sayingHi("gemini"))
	project := must(vertex.New(vertex.Config{Project: "p", Location: "eu", Endpoint: c.URL, Credentials: &rotating{}}))
	model := must(gemini.New(project.Gemini(gemini.Config{Model: "gemini-3-pro"})))
	for _, n := range []string{"1", "2", "2"} {
		const path = "/v1/projects/p/locations/eu/publishers/google/models/gemini-3-pro:streamGenerateContent?alt=sse"
		c.ask(t, model, path, "Authorization", "Bearer token-number-"+n)
	}

	c = newCloud(t, sayingHi("anthropic"))
	project = must(vertex.New(vertex.Config{Project: "p", Endpoint: c.URL, Credentials: &rotating{}}))
	claude := must(anthropic.New(project.Claude(anthropic.Config{Model: "claude-haiku-4-5@20251001"})))
	const path = "/v1/projects/p/locations/global/publishers/anthropic/models/claude-haiku-4-5@20251001:streamRawPredict"
	c.ask(t, claude, path, "Authorization", "Bearer token-number-1")
	expect(t, c.body, map[string]string{
		"anthropic_version": `"vertex-2023-10-16"`, "model": "", "stream": "true",
		"cache_control": "", "messages.0.content.0.cache_control.type": `"ephemeral"`,
	})

	for location, address := range map[string]string{
		"": "aiplatform.googleapis.com:443", "us": "aiplatform.us.rep.googleapis.com:443", "asia-east1": "asia-east1-aiplatform.googleapis.com:443",
	} {
		project := must(vertex.New(vertex.Config{Project: "p", Location: location, Credentials: &rotating{}}))
		equal(t, "address", must(gemini.New(project.Gemini(gemini.Config{Model: "m"}))).Describe().Address, address)
	}
}

func TestEmbeddingOnVertex(t *testing.T) {
	for _, want := range []struct {
		model, method, reply string
		body                 map[string]string
	}{
		{"gemini-embedding-001", "predict", `{"predictions":[{"embeddings":{"values":[1,2]}}]}`, map[string]string{
			"instances.0.content": `"tea"`, "instances.0.task_type": `"RETRIEVAL_QUERY"`, "parameters.outputDimensionality": "2",
		}},
		{"gemini-embedding-2", "embedContent", `{"embedding":{"values":[1,2]}}`, map[string]string{
			"content.parts.0.text": `"tea"`, "embedContentConfig.taskType": `"RETRIEVAL_QUERY"`, "embedContentConfig.outputDimensionality": "2",
		}},
	} {
		c := newCloud(t, func(w http.ResponseWriter) { fmt.Fprint(w, want.reply) })
		project := must(vertex.New(vertex.Config{Project: "p", Endpoint: c.URL, Credentials: &rotating{}}))
		config := gemini.Config{Model: want.model, Extra: map[string]any{"outputDimensionality": 2}}
		vector := must(must(gemini.NewEmbedder(project.Gemini(config))).EmbedQuery(t.Context(), "tea"))
		equal(t, "vector", fmt.Sprint(vector), "[1 2]")
		equal(t, "path", c.request.RequestURI, "/v1/projects/p/locations/global/publishers/google/models/"+want.model+":"+want.method)
		equal(t, "token", c.request.Header.Get("Authorization"), "Bearer token-number-1")
		expect(t, c.body, want.body)
	}
}

const awsSecret = "a-secret-for-the-test-server"

// checkSignature works out the latest request's Signature Version 4 as AWS documents it.
func (c *cloud) checkSignature(t *testing.T) {
	t.Helper()
	r := c.request
	form := regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=AKID/(\d{8}/eu-west-1/bedrock/aws4_request), SignedHeaders=(\S+), Signature=(\w+)$`)
	found := form.FindStringSubmatch(r.Header.Get("Authorization"))
	if found == nil {
		t.Fatalf("it was signed with %s", r.Header.Get("Authorization"))
	}
	scope, signed := found[1], found[2]
	r.Header.Set("Host", r.Host)
	var headers string
	for name := range strings.SplitSeq(signed, ";") {
		headers += name + ":" + r.Header.Get(name) + "\n"
	}
	hash := func(s string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(s))) }
	canonical := strings.Join([]string{"POST", strings.ReplaceAll(r.RequestURI, "%", "%25"), "", headers, signed, hash(c.body.Raw)}, "\n")
	toSign := strings.Join([]string{"AWS4-HMAC-SHA256", r.Header.Get("X-Amz-Date"), scope, hash(canonical)}, "\n")
	key := []byte("AWS4" + awsSecret)
	for _, part := range append(strings.Split(scope, "/"), toSign) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(part))
		key = mac.Sum(nil)
	}
	equal(t, "signature", found[3], hex.EncodeToString(key))
}

// inFrames responds with a stream's events in AWS's framing, and then with any exception.
func inFrames(stream, exception string) func(http.ResponseWriter) {
	return func(w http.ResponseWriter) {
		w.Header().Set("Content-Type", "application/vnd.amazon.eventstream")
		write := func(kind, name string, payload object) {
			var headers eventstream.Headers
			headers.Set(":message-type", eventstream.StringValue(kind))
			headers.Set(":"+kind+"-type", eventstream.StringValue(name))
			_ = eventstream.NewEncoder().Encode(w, eventstream.Message{Headers: headers, Payload: must(json.Marshal(payload))})
		}
		for line := range strings.Lines(stream) {
			if data, ok := strings.CutPrefix(line, "data: "); ok {
				write("event", "chunk", object{"bytes": []byte(data), "p": "padding"})
			}
		}
		if exception != "" {
			write("exception", exception, object{"message": "Please wait."})
		}
	}
}

func TestBedrock(t *testing.T) {
	connect := func(c *cloud, config aws.Config) chat.Model {
		config.Region = "eu-west-1"
		config.BaseEndpoint = &c.URL
		const arn = "arn:aws:bedrock:eu-west-1:1:inference-profile/eu.anthropic.claude-opus-5"
		return must(anthropic.New(must(bedrock.New(config)).Claude(anthropic.Config{Model: arn})))
	}
	const path = "/model/arn%3Aaws%3Abedrock%3Aeu-west-1%3A1%3Ainference-profile%2Feu.anthropic.claude-opus-5/invoke-with-response-stream"
	c := newCloud(t, inFrames(openings["anthropic"]+closings["anthropic"], ""))
	token := bearer.StaticTokenProvider{Token: bearer.Token{Value: testKey}}
	model := connect(c, aws.Config{Credentials: &rotating{}, BearerAuthTokenProvider: token})
	for _, n := range []string{"1", "2", "2"} {
		c.ask(t, model, path, "X-Amz-Security-Token", "token-number-"+n)
		c.checkSignature(t)
	}
	generate(t, model, chat.Request{Messages: hello.Messages, Options: []chat.Options{{Headers: map[string]string{"anthropic-beta": "a, b"}}}})
	expect(t, c.body, map[string]string{"anthropic_version": `"bedrock-2023-05-31"`, "anthropic_beta": `["a","b"]`, "model": "", "stream": ""})
	c.ask(t, connect(c, aws.Config{BearerAuthTokenProvider: token}), path, "Authorization", "Bearer "+testKey)

	for exception, kind := range map[string]error{
		"throttlingException": chat.ErrRateLimit, "modelStreamErrorException": chat.ErrUnavailable, "": chat.ErrUnavailable,
	} {
		model := connect(newCloud(t, inFrames(openings["anthropic"], exception)), aws.Config{Credentials: &rotating{}})
		if reply, err := chat.Generate(t.Context(), model, hello); !errors.Is(err, kind) || reply.Text() != "Hi" {
			t.Errorf("%q: got %+v, %v", exception, reply, err)
		}
	}
}

func TestAFailureToSignInIsErrKeyAndShowsNoToken(t *testing.T) {
	c := newCloud(t, func(w http.ResponseWriter) { http.Error(w, "token-number-1 has expired", http.StatusUnauthorized) })
	for _, credentials := range []*rotating{{}, {err: errors.New("not signed in")}} {
		project := must(vertex.New(vertex.Config{Project: "p", Endpoint: c.URL, Credentials: credentials}))
		_, err := chat.Generate(t.Context(), must(gemini.New(project.Gemini(gemini.Config{Model: "m"}))), hello)
		if !errors.Is(err, chat.ErrKey) || strings.Contains(err.Error(), "token-number") {
			t.Errorf("got %v", err)
		}
	}
	_, noAzure := azure.New(azure.Config{Endpoint: c.URL})
	_, noAWS := bedrock.New(aws.Config{Region: "eu-west-1"})
	_, noGoogle := vertex.New(vertex.Config{Project: "p"})
	for _, err := range []error{noAzure, noAWS, noGoogle} {
		equal(t, fmt.Sprint(err, " is ErrKey"), errors.Is(err, chat.ErrKey), true)
	}
}
