package models_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/gyregraph/gyre/chat"
)

// A want is the contents of a NAME.want.json, which says what must be read from
// the response body in NAME.sse or NAME.json.
type want struct {
	Wire      string
	Status    int `json:"http_status"`
	Text      string
	Reasoning string
	Refusal   string
	Calls     []struct {
		ID, Name string
		Args     any
		Raw      string `json:"args_raw"`
	} `json:"tool_calls"`
	Finish    chat.Finish
	RawFinish string `json:"finish_raw"`
	Usage     struct {
		Input      int
		Output     int
		CacheRead  int `json:"cache_read"`
		CacheWrite int `json:"cache_write"`
		Reasoning  int
	}
	Echo  []string `json:"must_echo"`
	Error *struct {
		Code    json.RawMessage
		Message string
	}
}

// TestRecordings replays responses that were captured from the providers.
func TestRecordings(t *testing.T) {
	dir := os.Getenv("GYRE_RECORDINGS_DIR")
	if dir == "" {
		dir = "../../../shared/providers/recordings"
		if _, err := os.Stat(dir); err != nil {
			t.Skip("set GYRE_RECORDINGS_DIR to a folder of recordings in the format of testdata")
		}
	}
	replayAll(t, dir)
}

// TestFixtures replays responses that were written for this project.
func TestFixtures(t *testing.T) { replayAll(t, "testdata") }

func replayAll(t *testing.T, dir string) {
	files, _ := filepath.Glob(filepath.Join(dir, "*.want.json"))
	if len(files) == 0 {
		t.Fatalf("no *.want.json in %s", dir)
	}
	for _, file := range files {
		stem := strings.TrimSuffix(file, ".want.json")
		t.Run(filepath.Base(stem), func(t *testing.T) {
			var w want
			check(t, json.Unmarshal(must(os.ReadFile(file)), &w))
			kind := "text/event-stream"
			body, err := os.ReadFile(stem + ".sse")
			if err != nil {
				kind, body = "application/json", must(os.ReadFile(stem+".json"))
			}
			replay(t, w, kind, body, len(body))
			replay(t, w, kind, body, 3)
		})
	}
}

// replay serves body, which the client reads at most step bytes at a time.
func replay(t *testing.T, w want, kind string, body []byte, step int) {
	requests := make(chan []byte, 2)
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		requests <- must(io.ReadAll(r.Body))
		out.Header().Set("Content-Type", kind)
		out.WriteHeader(w.Status)
		_, _ = out.Write(body)
	}))
	defer server.Close()
	model := connect(w.Wire, settings{URL: server.URL, Retries: -1, Client: &http.Client{Transport: trickle(step)}})

	history := chat.Messages{chat.User("Hello")}
	reply, err := chat.Generate(t.Context(), model, chat.Request{Messages: history})
	<-requests
	checkReply(t, w, reply)
	checkError(t, w, err)

	history = checkpointed(t, append(history, reply))
	checkReply(t, w, history[1])
	for _, call := range reply.ToolCalls {
		history = append(history, call.Result("done"))
	}
	_, _ = chat.Generate(t.Context(), model, chat.Request{Messages: append(history, chat.User("Go on"))})
	next := string(<-requests)
	for _, opaque := range w.Echo {
		if !strings.Contains(next, string(must(json.Marshal(opaque)))) {
			t.Errorf("the next request lacks %.40s…:\n%s", opaque, next)
		}
	}
}

func checkReply(t *testing.T, w want, reply chat.Message) {
	t.Helper()
	response := cmp.Or(reply.Response, &chat.Response{Finish: chat.FinishError})
	equal(t, "text", reply.Text(), w.Text)
	equal(t, "reasoning", reply.Reasoning(), w.Reasoning)
	equal(t, "refusal", response.Refusal, w.Refusal)
	equal(t, "finish", response.Finish, w.Finish)
	equal(t, "raw finish", response.RawFinish, w.RawFinish)
	equal(t, "usage", reply.Usage(), chat.Usage(w.Usage))
	equal(t, "partial", reply.Partial, w.Finish != chat.FinishStop && w.Finish != chat.FinishToolCalls)
	if len(reply.ToolCalls) != len(w.Calls) {
		t.Fatalf("got calls %v, want %v", reply.ToolCalls, w.Calls)
	}
	ids := map[string]bool{"": true}
	for i, c := range w.Calls {
		got := reply.ToolCalls[i]
		equal(t, "call ID", got.ID, cmp.Or(c.ID, got.ID))
		equal(t, "call ID is empty or repeated", ids[got.ID], false)
		ids[got.ID] = true
		equal(t, "call name", got.Name, c.Name)
		var args any
		if json.Unmarshal([]byte(got.Args), &args) != nil {
			equal(t, "raw arguments", got.Args, c.Raw)
		}
		equal(t, "arguments", args, c.Args)
	}
}

func checkError(t *testing.T, w want, err error) {
	t.Helper()
	switch failure, _ := errors.AsType[*chat.Error](err); {
	case w.Error != nil && failure != nil:
		code := strings.Trim(strings.TrimPrefix(string(w.Error.Code), "null"), `"`)
		equal(t, "error code", failure.Code, code)
		equal(t, "error message", failure.Message, w.Error.Message)
		equal(t, "status", failure.Status, w.Status)
	case w.Error != nil:
		t.Errorf("got %v, want the provider's error", err)
	default:
		equal(t, "cut off", errors.Is(err, chat.ErrCutOff), w.Finish == chat.FinishLength)
		equal(t, "refused", errors.Is(err, chat.ErrRefusal), w.Finish == chat.FinishRefusal)
		if (err == nil) != (w.Finish == chat.FinishStop || w.Finish == chat.FinishToolCalls) {
			t.Errorf("got %v with the finish %s", err, w.Finish)
		}
	}
}

// trickle is a transport that hands over at most so many bytes in one read,
// which a server cannot ensure: the network may join its writes.
type trickle int

func (n trickle) RoundTrip(r *http.Request) (*http.Response, error) {
	res, err := http.DefaultTransport.RoundTrip(r)
	if err == nil {
		res.Body = slowBody{res.Body, int(n)}
	}
	return res, err
}

type slowBody struct {
	io.ReadCloser
	step int
}

func (b slowBody) Read(p []byte) (int, error) { return b.ReadCloser.Read(p[:min(len(p), b.step)]) }

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}
