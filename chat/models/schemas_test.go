package models_test

import (
	"encoding/json"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/anthropic"
	"github.com/gyregraph/gyre/chat/openai"
	"github.com/gyregraph/gyre/internal/testenv"
	"github.com/gyregraph/gyre/tool/mcp"
)

// offerer returns a function that offers tools to every provider, also with
// strict arguments. It fails the test if one has to refuse them.
func offerer(t *testing.T) func(fail rapid.TB, tools []chat.ToolSpec) {
	servers := map[chat.Model]*strict{}
	for _, wire := range allDialects {
		s := newStrict(t, wire)
		servers[s.model()] = s
	}
	s := newStrict(t, "openai-responses")
	servers[must(openai.NewResponses(openai.Config{Model: "gpt-5", APIKey: testKey, BaseURL: s.URL, StrictTools: true}))] = s
	s = newStrict(t, "anthropic")
	servers[must(anthropic.New(anthropic.Config{Model: "claude-opus-5", APIKey: testKey, BaseURL: s.URL, StrictTools: true}))] = s

	return func(fail rapid.TB, tools []chat.ToolSpec) {
		for model, s := range servers {
			s.refusals = nil
			_, err := chat.Generate(t.Context(), model, chat.Request{Messages: hello.Messages, Tools: tools})
			if err != nil || s.refusals != nil {
				fail.Fatalf("%s: %v, after refusing with %v", s.wire, err, s.refusals)
			}
		}
	}
}

// anySchema draws schemas of several drafts, with the slips that generators make.
func anySchema(r *rapid.T, depth int) any {
	leaves := []string{
		`true`, `false`, `{}`, `{"type":"string","format":"uri","pattern":"a"}`, `{"type":["null","array"]}`, `{"type":"any"}`,
		`{"type":["string","integer"]}`, `{"enum":["a",null]}`, `{"enum":[1,2]}`, `{"enum":[]}`, `{"const":"a"}`, `{"type":"null"}`,
		`{"type":"number","minimum":0,"exclusiveMinimum":true}`, `{"type":"string","required":true}`, `{"type":"object","required":null}`,
		`{"$ref":"#"}`, `{"$ref":"#/$defs/a"}`, `{"$ref":"#/definitions/a"}`, `{"$ref":"#/properties/a"}`, `{"$ref":"#/anyOf/0"}`,
		`{"$ref":"#/properties"}`, `{"$ref":"#/default"}`, `{"$ref":"https://example.com/a.json"}`, `{"default":{"items":3,"anyOf":[1],"required":[1]}}`,
	}
	if depth == 0 || rapid.IntRange(0, 3).Draw(r, "leaf") == 0 {
		return json.RawMessage(rapid.SampledFrom(leaves).Draw(r, "schema"))
	}
	inner := func() any { return anySchema(r, depth-1) }
	keywords := []string{"properties", "properties", "items", "tuple", "anyOf", "oneOf", "allOf", "not", "$defs", "definitions", "additionalProperties", "default"}
	schema := object{}
	for _, keyword := range rapid.SliceOfN(rapid.SampledFrom(keywords), 1, 3).Draw(r, "keywords") {
		switch keyword {
		case "properties":
			name := rapid.SampledFrom([]string{"b", "type", "filter[名]"}).Draw(r, "name")
			schema["type"] = "object"
			schema[keyword] = object{"a": inner(), name: inner()}
			schema["required"] = []string{rapid.SampledFrom([]string{"a", name, "missing"}).Draw(r, "required")}
		case "$defs", "definitions":
			schema[keyword] = object{"a": inner()}
		case "tuple":
			schema["type"] = "array"
			schema["items"] = []any{inner()}
		case "anyOf", "oneOf", "allOf":
			schema[keyword] = []any{inner(), inner()}
		default:
			schema[keyword] = inner()
		}
	}
	return schema
}

func TestAnySchemaIsAccepted(t *testing.T) {
	offer := offerer(t)
	rapid.Check(t, func(r *rapid.T) {
		var tools []chat.ToolSpec
		for _, name := range []string{"f", "g", "h", "i", "j"} {
			schema := must(json.Marshal(anySchema(r, 3)))
			r.Logf("%s", schema)
			tools = append(tools, chat.ToolSpec{Name: name, Schema: schema})
		}
		offer(r, tools)
	})
}

func TestToolsOfRealMCPServersAreAccepted(t *testing.T) {
	folder := t.TempDir()
	check(t, exec.Command("git", "init", "--quiet", folder).Run())
	for command, args := range map[string][]string{
		"mcp-server-everything": nil, "mcp-server-filesystem": {folder}, "mcp-server-memory": nil,
		"mcp-server-sequential-thinking": nil, "mcp-server-github": nil, "notion-mcp-server": nil, "playwright-mcp": nil,
		"mcp-server-fetch": nil, "mcp-server-git": {"--repository", folder}, "mcp-server-time": {"--local-timezone", "UTC"},
	} {
		t.Run(command, func(t *testing.T) {
			client, err := mcp.Connect(t.Context(), mcp.Server{Name: "real", Command: testenv.Program(t, command), Args: args, Dir: folder})
			check(t, err)
			defer client.Close()
			tools := client.Tools().Specs()
			if len(tools) == 0 {
				t.Fatal("it has no tools")
			}
			offerer(t)(t, tools)
		})
	}
}

// sentSchema returns a schema as it reaches a server.
func sentSchema(t *testing.T, config openai.Config, schema string) string {
	s := picky("openai-chat", 0, nil)
	config.BaseURL = "http://localhost"
	config.HTTPClient = s.client()
	generate(t, must(openai.New(config)), chat.Request{Messages: hello.Messages, Tools: []chat.ToolSpec{{Name: "f", Schema: []byte(schema)}}})
	return s.last().Get("tools.0.function.parameters").Raw
}

func TestFittedSchemasKeepTheirMeaningAndOrder(t *testing.T) {
	full := openai.Config{Model: "gpt-5"}
	plain := openai.Config{Model: "gemini-3-pro"}
	strict := openai.Config{Model: "gpt-5", StrictTools: true}
	const ordered = `{"type":"object","properties":{"reasoning":{"type":"string"},"answer":{"type":"integer","maximum":9007199254740993}}}`
	for _, c := range []struct {
		config       openai.Config
		schema, want string
	}{
		{full, ordered, ordered},
		{
			full,
			`{"anyOf":[{"properties":{"z":{"const":1},"y":true},"required":["z","y"]},{"properties":{"z":{"const":2}},"required":["z"]}]}`,
			`{"properties":{"z":{"anyOf":[{"const":1},{"const":2}]},"y":{}},` +
				`"description":"Give one of these sets of arguments: [\"z\",\"y\"] or [\"z\"]","type":"object"}`,
		},
		{
			plain,
			`{"type":"object","properties":{"z":{"type":["null","array"],"items":{"type":"string"},"maxItems":3},"any":true}}`,
			`{"type":"object","properties":{"z":{"type":"array","items":{"type":"string"},"description":"Also: {\"maxItems\":3}"},"any":{}}}`,
		},
		{
			plain,
			`{"properties":{"z":{"$ref":"#/$defs/N"}},"$defs":{"N":{"type":"object","properties":{"next":{"anyOf":[{"type":"null"},{"$ref":"#/$defs/N"}]}}}}}`,
			`{"properties":{"z":{"type":"object","properties":{"next":{"type":"object","description":"It has the form of the enclosing N."}}}},"type":"object"}`,
		},
		{
			strict,
			`{"type":"object","properties":{"z":{"type":"string"},"a":{"type":"integer"}},"required":["a"]}`,
			`{"type":"object","properties":{"z":{"anyOf":[{"type":"string"},{"type":"null"}]},"a":{"type":"integer"}},` +
				`"required":["z","a"],"additionalProperties":false}`,
		},
		{strict, `{"type":"object","properties":{"map":{"type":"object"}}}`, `{"type":"object","properties":{"map":{"type":"object"}}}`},
	} {
		equal(t, c.schema, sentSchema(t, c.config, c.schema), c.want)
	}
}

func TestASchemaThatIsStillRefusedGoesInWords(t *testing.T) {
	s := picky("openai-chat", http.StatusBadRequest, map[string]string{`"anyOf":[`: "bad input"})
	schema := `{"properties":{"a":{"anyOf":[{"type":"string"},{"type":"number"}]}}}`
	generate(t, s.model("unknown"), chat.Request{Messages: hello.Messages, Tools: []chat.ToolSpec{{Name: "f", Schema: []byte(schema)}}})
	sent := s.last().Get("tools.0.function.parameters")
	equal(t, "properties", sent.Get("properties").Raw, `{"a":{}}`)
	equal(t, "the description has the schema", strings.Contains(sent.Get("description").Str, `"anyOf":[{"type":"string"}`), true)
}

func TestADescriptionThatIsTooLongIsCut(t *testing.T) {
	s := picky("openai-chat", http.StatusBadRequest, map[string]string{
		"the end": "Invalid 'tools[0].function.description': string too long. Expected a string with maximum length 1024",
	})
	tools := []chat.ToolSpec{{Name: "f", Description: strings.Repeat("字", 1000) + "the end"}}
	generate(t, s.model("unknown"), chat.Request{Messages: hello.Messages, Tools: tools})
	equal(t, "description", s.last().Get("tools.0.function.description").Str, strings.Repeat("字", 341))
}
