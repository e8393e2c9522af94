package tavily_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gyregraph/gyre/tool"
	"github.com/gyregraph/gyre/tool/tavily"
)

const key = "tvly-test-key"

func serve(t *testing.T, config tavily.Config, handler http.HandlerFunc) *tool.Tool {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	t.Setenv("TAVILY_API_KEY", key+"\r\n")
	config.BaseURL = server.URL + "/"
	search, err := tavily.New(config)
	if err != nil {
		t.Fatal(err)
	}
	return search
}

func TestSearch(t *testing.T) {
	search := serve(t, tavily.Config{MaxResults: 2, ExcludeDomains: []string{"a.test"}}, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got := fmt.Sprint(r.Method, " ", r.URL, " ", r.Header.Get("Authorization"), " ", string(body))
		if want := `POST /search Bearer ` + key + ` {"query":"go","topic":"news","max_results":2,"exclude_domains":["a.test"]}`; got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
		fmt.Fprint(w, `{"answer":null,"images":[],"results":[{"title":"Go","url":"https://b.test","content":"Gophers.","score":0.8}]}`)
	})
	got, err := search.Call(t.Context(), nil, `{"query":"go","topic":"news"}`)
	if want := `{"results":[{"title":"Go","url":"https://b.test","content":"Gophers."}]}`; got.Text != want {
		t.Errorf("got %s, %v", got.Text, err)
	}
}

func TestFailures(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
		stops      bool
	}{
		{401, `{"detail":{"error":"bad key ` + key + `"}}`, "status 401: bad key [hidden]", true},
		{432, `{"detail":{"error":"over the plan"}}`, "over the plan", true},
		{429, `{"detail":{"error":"slow down"}}`, "slow down", false},
		{502, `<html>`, "Bad Gateway", false},
		{200, `<html>`, "invalid character", false},
		{200, strings.Repeat(" ", 17<<20), "too large", false},
	} {
		search := serve(t, tavily.Config{}, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		})
		_, err := search.Call(t.Context(), nil, `{"query":"go"}`)
		if !strings.Contains(fmt.Sprint(err), c.want) || tool.StopsRun(err) != c.stops {
			t.Errorf("%d: got %v, want %s, stopping the run: %t", c.status, err, c.want, c.stops)
		}
	}
}

func TestMissingKey(t *testing.T) {
	t.Setenv("TAVILY_API_KEY", "")
	if _, err := tavily.New(tavily.Config{}); !strings.Contains(fmt.Sprint(err), "TAVILY_API_KEY") {
		t.Error(err)
	}
}

func ExampleNew() {
	search, err := tavily.New(tavily.Config{MaxResults: 3}) // reads TAVILY_API_KEY
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(search.Name())
}
