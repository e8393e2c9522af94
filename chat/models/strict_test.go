package models_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/gyregraph/gyre/chat"
)

// A strict server refuses what the real API is documented to refuse. Asked to
// "use tools" it calls all that are offered; it answers results by listing
// them, a schema with JSON, and anything else by repeating it.
type strict struct {
	*httptest.Server
	wire string

	mu       sync.Mutex
	requests []gjson.Result
	refusals []rejection
	serial   int // makes IDs unique
	unbound  int // Anthropic's thinking blocks that were dropped
}

type object = map[string]any

// An ask is what any request comes down to.
type ask struct {
	tools   []string
	text    string   // the user's latest
	results []string // since then
	schema  bool
}

// answer returns the text or the tools to call.
func (a ask) answer() (string, []string) {
	switch {
	case a.schema:
		return `{"city":"Oslo"}`, nil
	case slices.Contains(a.tools, chat.AnswerTool):
		return "", []string{chat.AnswerTool}
	case a.results != nil:
		return "Results: " + strings.Join(a.results, ", "), nil
	case strings.Contains(a.text, "use tools") && a.tools != nil:
		return "", a.tools
	}
	return "You said: " + a.text, nil
}

const callArgs = `{"city":"Oslo"}`

type rejection string

// need rejects the request unless ok.
func need(ok bool, format string, args ...any) {
	if !ok {
		panic(rejection(fmt.Sprintf(format, args...)))
	}
}

func only(v gjson.Result, names string) {
	for name := range v.Map() {
		need(slices.Contains(strings.Fields(names), name), "unknown member %q", name)
	}
}

func matches(pattern string, v gjson.Result) {
	need(regexp.MustCompile("^"+pattern+"$").MatchString(v.Str), "%s does not match %s", v.Raw, pattern)
}

func newStrict(t *testing.T, wire string) *strict {
	s := &strict{wire: wire}
	s.Server = httptest.NewServer(s)
	t.Cleanup(s.Close)
	return s
}

func (s *strict) model() chat.Model { return connect(s.wire, settings{URL: s.URL, Retries: -1}) }

func (s *strict) last() gjson.Result {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests[len(s.requests)-1]
}

func (s *strict) id() int {
	s.serial++
	return s.serial
}

func (s *strict) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer func() {
		if v := recover(); v != nil {
			s.refusals = append(s.refusals, v.(rejection))
			w.WriteHeader(http.StatusBadRequest)
			_ = json.NewEncoder(w).Encode(object{"error": object{"message": v.(rejection)}})
		}
	}()
	if r.URL.Path == "/api/chat" { // Ollama's own API, which has room for anything
		fmt.Fprint(w, "{}")
		return
	}
	data := must(io.ReadAll(r.Body))
	need(json.Valid(data) && r.Header.Get("Content-Type") == "application/json", "the body is not JSON")
	body := gjson.ParseBytes(data)
	s.requests = append(s.requests, body)
	handle := map[string]func(*http.Request, gjson.Result) []object{
		"openai-responses": s.responses, "anthropic": s.anthropic, "gemini": s.gemini,
	}[s.wire]
	if handle == nil {
		handle = s.completions
	}
	events := handle(r, body)
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		fmt.Fprintf(w, "data: %s\n\n", must(json.Marshal(event)))
	}
}

// closedSchema is OpenAI's and Anthropic's rule for constrained output.
func closedSchema(schema gjson.Result, allRequired bool) {
	if strings.Contains(schema.Get("type").Raw, "object") {
		need(schema.Get("additionalProperties").Raw == "false", "additionalProperties must be false")
		need(!allRequired || len(schema.Get("required").Array()) == len(schema.Get("properties").Map()), "all properties must be required")
	}
	eachSubschema(schema, func(inner gjson.Result) { closedSchema(inner, allRequired) })
}

func eachSubschema(schema gjson.Result, visit func(gjson.Result)) {
	for keyword, value := range schema.Map() {
		switch keyword {
		case "items":
			visit(value)
		case "properties", "$defs", "anyOf", "oneOf", "allOf", "prefixItems":
			for _, inner := range value.ForEach {
				visit(inner)
			}
		}
	}
}

// commonSchemaRules are what OpenAI or Anthropic demand of a tool's schema.
func commonSchemaRules(top gjson.Result) {
	for _, keyword := range []string{"anyOf", "oneOf", "allOf", "not", "enum", "$ref"} {
		need(!top.Map()[keyword].Exists(), "the schema has %s at the top level", keyword)
	}
	var check func(schema gjson.Result)
	check = func(schema gjson.Result) {
		need(schema.IsObject(), "the schema %s is not an object", schema.Raw)
		keywords := schema.Map()
		need(!strings.Contains(keywords["type"].Raw, "array") || keywords["items"].Exists(), "an array's schema has no items")
		need(!keywords["required"].Exists() || keywords["required"].IsArray(), "the schema is not of draft 2020-12")
		need(!keywords["exclusiveMinimum"].IsBool(), "the schema is not of draft 2020-12")
		if ref := keywords["$ref"]; ref.Exists() {
			name, local := strings.CutPrefix(ref.Str, "#/$defs/")
			need(local && top.Map()["$defs"].Map()[name].Exists(), "the schema's reference %s leads nowhere", ref.Str)
		}
		eachSubschema(schema, check)
	}
	check(top)
}

// plainSchemaRules are those of Ollama and of Gemini's compatible endpoint.
func plainSchemaRules(schema gjson.Result) {
	only(schema, "type description enum items properties required anyOf")
	need(!schema.Get("type").IsArray(), "a schema's type is a list")
	for _, value := range schema.Get("enum").Array() {
		need(value.Type == gjson.String && schema.Get("type").Str == "string", "a schema's enum is not of strings")
	}
	for _, name := range schema.Get("required").Array() {
		need(schema.Get("properties").Map()[name.Str].Exists(), "a schema requires what it does not define")
	}
	eachSubschema(schema, plainSchemaRules)
}

func TestStrictServersReject(t *testing.T) {
	const (
		chatCall      = `{"role":"assistant","tool_calls":[{"id":"c","function":{"name":"f","arguments":"{}"}}]}`
		anthropicUser = `{"role":"user","content":[{"type":"text","text":"hi"}]}`
		geminiUser    = `{"role":"user","parts":[{"text":"hi"}]}`
	)
	paths := map[string]string{
		"openai-chat": "/chat/completions", "deepseek": "/chat/completions", "openai-responses": "/responses",
		"anthropic": "/v1/messages", "gemini": "/v1beta/models/gemini-3-pro:streamGenerateContent?alt=sse",
	}
	for _, c := range []struct{ wire, body, fault string }{
		{"openai-chat", `{"max_tokens":5}`, "max_tokens"},
		{"openai-chat", `{"messages":[` + chatCall + `,{"role":"user","content":"hi"}]}`, "unanswered"},
		{"openai-chat", `{"messages":[{"role":"tool","tool_call_id":"c","content":""}]}`, "answers no call"},
		{"deepseek", `{"tools":[{"function":{"name":"f","parameters":{"type":"object","properties":{}}}}],"messages":[` + chatCall + `]}`, "reasoning_content"},
		{"openai-responses", `{"store":false,"input":[{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"sealed rs_1"}]}`, "following item"},
		{"openai-responses", `{"store":false,"input":[{"type":"function_call","id":"fc_1","call_id":"c","name":"f"}]}`, "its reasoning"},
		{"anthropic", `{"max_tokens":9,"messages":[{"role":"user","content":[{"type":"text","text":" "}]}]}`, "blank"},
		{"anthropic", `{"max_tokens":9,"messages":[` + anthropicUser + `,{"role":"assistant","content":[{"type":"thinking","thinking":"","signature":"signed 0"}]}]}`, "another conversation"},
		{"gemini", `{"contents":[` + geminiUser + `,{"role":"model","parts":[{"functionCall":{"name":"f","args":{}}}]}]}`, "thoughtSignature"},
	} {
		r := httptest.NewRequest(http.MethodPost, paths[c.wire], strings.NewReader(c.body))
		r.Header = http.Header{
			"Content-Type": {"application/json"}, "Authorization": {"Bearer " + testKey},
			"X-Api-Key": {testKey}, "X-Goog-Api-Key": {testKey}, "Anthropic-Version": {"2023-06-01"},
		}
		w := httptest.NewRecorder()
		(&strict{wire: c.wire}).ServeHTTP(w, r)
		if w.Code != http.StatusBadRequest || !strings.Contains(w.Body.String(), c.fault) {
			t.Errorf("%s answered %s with %d %s", c.wire, c.body, w.Code, w.Body)
		}
	}
}
