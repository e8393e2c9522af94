package models_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/anthropic"
	"github.com/gyregraph/gyre/chat/gemini"
	"github.com/gyregraph/gyre/chat/openai"
	"github.com/gyregraph/gyre/store"
)

const localURL = "http://localhost"

var withTool = chat.Request{Messages: hello.Messages, Tools: []chat.ToolSpec{{Name: "f"}}}

func TestTheProvidersOwnToolsGoBesideFunctions(t *testing.T) {
	s := picky("openai-responses", 0, nil)
	generate(t, must(openai.NewResponses(openai.Config{
		Model: "m", BaseURL: localURL, HTTPClient: s.client(), WebSearch: true, CodeExecution: true,
		Extra: object{"tools": []object{{"type": "file_search"}}, "include": []string{"more"}},
	})), withTool)
	expect(t, s.last(), map[string]string{
		"tools.#.type": `["function","web_search","code_interpreter","file_search"]`,
		"include":      `["reasoning.encrypted_content","more"]`,
	})

	s = picky("anthropic", 0, nil)
	generate(t, must(anthropic.New(anthropic.Config{
		Model: "m", APIKey: testKey, BaseURL: localURL, HTTPClient: s.client(), WebSearch: true, CodeExecution: true,
		Extra: object{"tools": json.RawMessage(`[{"name":"web_fetch"}]`)},
	})), withTool)
	expect(t, s.last(), map[string]string{"tools.#.name": `["f","web_search","code_execution","web_fetch"]`})

	s = picky("gemini", 0, nil)
	generate(t, must(gemini.New(gemini.Config{
		Model: "m", APIKey: testKey, BaseURL: localURL, HTTPClient: s.client(), WebSearch: true, CodeExecution: true, StrictTools: true,
	})), withTool)
	expect(t, s.last(), map[string]string{
		"tools.0.functionDeclarations.0.name": `"f"`, "tools.1": `{"googleSearch":{}}`, "tools.2": `{"codeExecution":{}}`,
		"toolConfig": `{"functionCallingConfig":{"mode":"VALIDATED"},"includeServerSideToolInvocations":true}`,
	})
}

func TestCitationsAreKeptInTheMessage(t *testing.T) {
	const page = `"url":"https://example.com","title":"Norge"`
	const placed = page + `,"start_index":4,"end_index":8`
	source := chat.Citation{URL: "https://example.com", Title: "Norge", Start: 4, End: 8}
	for _, c := range []struct {
		wire, stream string
		want         chat.Citation
	}{
		{"openai-chat", events(contentChunk("Åh, Oslo"), `{"choices":[{"delta":{"annotations":[{"url_citation":{`+placed+`}}]}}]}`), source},
		{"openai-responses", events(`{"type":"response.output_item.done","item":{"type":"message","content":[{"text":"Åh, Oslo","annotations":[{` + placed + `}]}]}}`), source},
		{"gemini", events(
			`{"candidates":[{"content":{"parts":[{"text":"Åh, Os"}]}}]}`,
			`{"candidates":[{"content":{"parts":[{"text":"lo"}]},"groundingMetadata":{"groundingChunks":[{"web":{"uri":"https://example.com","title":"Norge"}}],`+
				`"groundingSupports":[{"segment":{"text":"Oslo"},"groundingChunkIndices":[0,7]}]}}]}`), source},
		{"anthropic", events(
			`{"type":"content_block_start","content_block":{"type":"text","text":"Åh, Oslo"}}`,
			`{"type":"content_block_delta","delta":{"citation":{`+page+`,"cited_text":"Oslo er","encrypted_index":"sealed"}}}`,
			`{"type":"content_block_stop"}`), chat.Citation{URL: source.URL, Title: source.Title, Quote: "Oslo er"}},
	} {
		s := inTurn(c.stream + closings[c.wire])
		reply, deltas := tokenEvents[chat.CitationDelta](t, s.model(c.wire), hello)
		equal(t, c.wire+"'s events", deltas, []chat.CitationDelta{{MessageID: reply.ID, Citation: c.want}})
		history := checkpointed(t, chat.Messages{hello.Messages[0], reply, chat.User("More")})
		equal(t, c.wire+"'s text", history[1].Text(), "Åh, Oslo")
		equal(t, c.wire+"'s citations", history[1].Citations(), []chat.Citation{c.want})
		if served := string(must(json.Marshal(history[1]))); !strings.Contains(served, `"annotations":[{"type":"citation",`+page) {
			t.Errorf("%s: clients get %s", c.wire, served)
		}
		generate(t, s.model(c.wire), chat.Request{Messages: history})
		equal(t, c.wire+" gets its index back", strings.Contains(s.last().Raw, "sealed"), c.wire == "anthropic")
	}
}

func TestOptionsAreForOneRequestAndOneProvider(t *testing.T) {
	for _, wire := range wires {
		var sent *http.Request
		s := &script{respond: func(r *http.Request, _ int) (*http.Response, error) {
			sent = r
			return response(http.StatusOK, openings[wire]+closings[wire]), nil
		}}
		model := connect(wire, settings{URL: localURL + "/base?api-version=1", Client: s.client()})
		generate(t, model, chat.Request{Messages: hello.Messages, Options: []chat.Options{
			{Provider: chat.Describe(model).Provider, Extra: object{"prompt_cache_key": "ada"}},
			{Headers: map[string]string{"x-user": "ada"}},
			{Provider: "other", Extra: object{"prompt_cache_key": "no"}, Headers: map[string]string{"x-user": "no"}},
		}})
		equal(t, wire+"'s member and header", []string{s.last().Get("prompt_cache_key").Str, sent.Header.Get("X-User")}, []string{"ada", "ada"})
		if sent.URL.Query().Get("api-version") != "1" || !strings.HasPrefix(sent.URL.Path, "/base/") {
			t.Errorf("%s asked %s", wire, sent.URL)
		}
		generate(t, model, hello)
		equal(t, wire+" kept an option", s.last().Get("prompt_cache_key").Exists() || sent.Header.Get("X-User") != "", false)
	}
}

// embedding is a server that takes so many texts at once, of up to 100 bytes each.
func embedding(limit int) *script {
	s := &script{}
	s.respond = func(*http.Request, int) (*http.Response, error) {
		var data []object
		for i, text := range s.last().Get("input").Array() {
			if len(text.Str) > 100 {
				return response(http.StatusBadRequest, `{"error":{"message":"Range of input length should be [1, 100]"}}`), nil
			}
			data = append(data, object{"index": i, "embedding": []int{len(text.Str)}})
		}
		if len(data) > limit {
			return response(http.StatusBadRequest, `{"error":{"message":"batch size is invalid"}}`), nil
		}
		return response(http.StatusOK, string(must(json.Marshal(object{"data": data})))), nil
	}
	return s
}

func TestEmbeddingBatchesFit(t *testing.T) {
	var texts []string
	var want [][]float32
	for i := 1; i <= 25; i++ {
		texts = append(texts, strings.Repeat("x", i))
		want = append(want, []float32{float32(i)})
	}
	// DashScope's limit is known. Another server's is found by halving.
	for model, requests := range map[string]int{"text-embedding-v4": 3, "unknown": 7} {
		s := embedding(10)
		embedder := must(openai.NewEmbedder(openai.Config{Model: model, BaseURL: localURL, HTTPClient: s.client()}))
		equal(t, "vectors", must(embedder.Embed(t.Context(), texts)), want)
		equal(t, model+"'s requests", s.attempts, requests)
		if _, err := embedder.Embed(t.Context(), []string{"x", strings.Repeat("x", 101)}); !errors.Is(err, store.ErrTooLong) {
			t.Errorf("got %v", err)
		}
	}
}

func TestGeminiTellsQueriesFromDocuments(t *testing.T) {
	s := &script{}
	s.respond = func(r *http.Request, _ int) (*http.Response, error) {
		equal(t, "path", r.URL.Path, "/v1beta/models/gemini-embedding-001:batchEmbedContents")
		equal(t, "key", r.Header.Get("X-Goog-Api-Key"), testKey)
		vectors := strings.Repeat(`,{"values":[1,2]}`, len(s.last().Get("requests").Array()))
		return response(http.StatusOK, fmt.Sprintf(`{"embeddings":[%s]}`, vectors[1:])), nil
	}
	embedder := must(gemini.NewEmbedder(gemini.Config{
		Model: "gemini-embedding-001", APIKey: testKey, BaseURL: localURL, HTTPClient: s.client(), Extra: object{"outputDimensionality": 2},
	}))
	equal(t, "documents", must(embedder.Embed(t.Context(), []string{"a", "b"})), [][]float32{{1, 2}, {1, 2}})
	expect(t, s.last(), map[string]string{
		"requests.1": `{"content":{"parts":[{"text":"b"}]},"model":"models/gemini-embedding-001","outputDimensionality":2,"taskType":"RETRIEVAL_DOCUMENT"}`,
	})
	equal(t, "query", must(embedder.EmbedQuery(t.Context(), "q")), []float32{1, 2})
	expect(t, s.last(), map[string]string{"requests.0.taskType": `"RETRIEVAL_QUERY"`})
	equal(t, "limit", embedder.MaxTokens(), 2048)
}
