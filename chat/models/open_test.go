package models_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/models"
	"github.com/gyregraph/gyre/chat/openai"
	"github.com/gyregraph/gyre/store"
)

func clearEnvironment(t *testing.T) {
	for _, name := range append(openai.Providers(), "anthropic", "gemini", "google", "google_gemini") {
		t.Setenv(strings.ToUpper(name)+"_API_KEY", "")
		t.Setenv(strings.ToUpper(name)+"_BASE_URL", "")
	}
}

func TestOpen(t *testing.T) {
	for _, c := range []struct{ name, wire, key, url, provider string }{
		{"openai:gpt-5", "openai-chat", "OPENAI_API_KEY", "OPENAI_BASE_URL", "openai"},
		{"openai-responses:gpt-5", "openai-responses", "OPENAI_API_KEY", "OPENAI_BASE_URL", "openai"},
		{" Anthropic: claude-sonnet-4-5\r\n", "anthropic", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "anthropic"},
		{"gemini:gemini-3-pro", "gemini", "GOOGLE_API_KEY", "GOOGLE_GEMINI_BASE_URL", "gemini"},
		{"deepseek:deepseek-chat", "deepseek", "DEEPSEEK_API_KEY", "DEEPSEEK_BASE_URL", "deepseek"},
	} {
		clearEnvironment(t)
		if model, err := models.Open(c.name); !errors.Is(err, chat.ErrKey) || !strings.Contains(err.Error(), c.key) || model != nil {
			t.Errorf("%s without a key: %v", c.name, err)
		}
		t.Setenv(c.key, testKey+"\r")
		t.Setenv(c.url, newStrict(t, c.wire).URL+"/")
		model := must(models.Open(c.name))
		equal(t, "provider", chat.Describe(model).Provider, c.provider)
		equal(t, "reply", generate(t, model, hello).Text(), "You said: Hello")
		equal(t, "printing shows the key", strings.Contains(fmt.Sprintf("%+v %#v", model, model), testKey), false)
	}
}

func TestOpenNames(t *testing.T) {
	clearEnvironment(t)
	equal(t, "model", chat.Describe(must(models.Open("ollama:qwen3:8b"))).Model, "qwen3:8b")
	t.Setenv("OPENAI_API_KEY", testKey)
	t.Setenv("GEMINI_API_KEY", testKey)
	equal(t, "type", fmt.Sprintf("%T", must(models.Open("openai:gpt-5"))), "*openai.Responses")
	t.Setenv("OPENAI_BASE_URL", "https://api.deepseek.com/v1")
	equal(t, "provider", chat.Describe(must(models.Open("openai:deepseek-chat"))).Provider, "deepseek")

	t.Setenv("GROQ_BASE_URL", "localhost:8000")
	for name, fault := range map[string]string{
		"gpt-5": "provider:model", "openai:": "provider:model", "antropic:x": "anthropic, deepseek",
		"gemini:../x?y": "not the name of a model", "groq:x": "http://",
	} {
		if _, err := models.Open(name); err == nil || !strings.Contains(err.Error(), fault) {
			t.Errorf("%s: got %v, want %s", name, err, fault)
		}
	}
}

func TestKeysStayWithTheirProvider(t *testing.T) {
	clearEnvironment(t)
	t.Setenv("OPENAI_API_KEY", "secret")
	t.Setenv("OPENAI_ORG_ID", "secret")
	t.Setenv("OPENAI_CUSTOM_HEADERS", "X-Team: secret")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if header := fmt.Sprint(r.Header); strings.Contains(header, "secret") || strings.Contains(header, "Authorization") {
			t.Errorf("sent %s", header)
		}
		fmt.Fprint(w, openings["openai-chat"], closings["openai-chat"])
	}))
	defer server.Close()
	t.Setenv("OLLAMA_BASE_URL", server.URL)
	generate(t, must(models.Open("ollama:qwen3")), hello)
	generate(t, must(openai.New(openai.Config{Model: "gpt-5", BaseURL: server.URL})), hello)
}

func TestEmbedder(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var in struct{ Input []string }
		if json.NewDecoder(r.Body).Decode(&in) != nil || r.URL.Path != "/v1/embeddings" || len(in.Input) > 100 {
			http.Error(w, "bad request", http.StatusBadRequest)
			return
		}
		var data []object
		for i := len(in.Input) - 1; i >= 0; i-- {
			if n, err := strconv.Atoi(in.Input[i]); err == nil {
				data = append(data, object{"index": i, "embedding": []int{n, 1}})
			}
		}
		_ = json.NewEncoder(w).Encode(object{"data": data})
	}))
	defer server.Close()
	embedder := must(openai.NewEmbedder(openai.Config{Model: "small", BaseURL: server.URL + "/v1"}))

	var texts []string
	var want [][]float32
	for i := range 250 {
		texts, want = append(texts, strconv.Itoa(i)), append(want, []float32{float32(i), 1})
	}
	equal(t, "name", store.Embedder(embedder).Name(), "small")
	equal(t, "vectors", must(embedder.Embed(t.Context(), texts)), want)
	if _, err := embedder.Embed(t.Context(), []string{"1", "skipped"}); err == nil || !strings.Contains(err.Error(), "1 usable vectors came for 2") {
		t.Errorf("got %v", err)
	}
}
