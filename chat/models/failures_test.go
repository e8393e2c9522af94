package models_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"github.com/gyregraph/gyre/chat"
)

var (
	hello = chat.Request{Messages: chat.Messages{chat.User("Hello")}}

	// openings begin a reply with "Hi", and closings end it.
	openings = map[string]string{
		"openai-chat":      `data: {"choices":[{"delta":{"content":"Hi"}}]}` + "\n\n",
		"openai-responses": `data: {"type":"response.output_text.delta","delta":"Hi"}` + "\n\n",
		"anthropic":        `data: {"type":"content_block_start","content_block":{"type":"text","text":"Hi"}}` + "\n\n",
		"gemini":           `data: {"candidates":[{"content":{"parts":[{"text":"Hi"}]}}]}` + "\n\n",
	}
	closings = map[string]string{
		"openai-chat":      `data: {"choices":[{"finish_reason":"stop"}]}` + "\n\n",
		"openai-responses": `data: {"type":"response.completed"}` + "\n\n",
		"anthropic":        `data: {"type":"message_delta","delta":{"stop_reason":"end_turn"}}` + "\n\n",
		"gemini":           `data: {"candidates":[{"finishReason":"STOP"}]}` + "\n\n",
	}
)

// A script is a transport without a network, so that tests can use a fake clock.
type script struct {
	attempts int
	bodies   []gjson.Result
	respond  func(r *http.Request, attempt int) (*http.Response, error)
}

func (s *script) RoundTrip(r *http.Request) (*http.Response, error) {
	s.attempts++
	body := must(io.ReadAll(r.Body))
	s.bodies = append(s.bodies, gjson.ParseBytes(body))
	r.Body = io.NopCloser(bytes.NewReader(body))
	return s.respond(r, s.attempts)
}

func (s *script) model(wire string) chat.Model {
	return connect(wire, settings{URL: "http://localhost", Client: &http.Client{Transport: s}})
}

func response(status int, body string, header ...string) *http.Response {
	res := &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body))}
	for i := 0; i < len(header); i += 2 {
		res.Header.Set(header[i], header[i+1])
	}
	return res
}

// streaming responds with what write writes, until the request is cancelled.
func streaming(write func(ctx context.Context, w io.Writer)) *script {
	return &script{respond: func(r *http.Request, _ int) (*http.Response, error) {
		res := response(http.StatusOK, "")
		body, w := io.Pipe()
		res.Body = body
		context.AfterFunc(r.Context(), func() { w.CloseWithError(r.Context().Err()) })
		go func() {
			write(r.Context(), w)
			w.CloseWithError(r.Context().Err())
		}()
		return res, nil
	}}
}

// eachWire runs test on a fake clock, which also fails it if a goroutine is left.
func eachWire(t *testing.T, test func(t *testing.T, wire string)) {
	for _, wire := range wires {
		t.Run(wire, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, wire) }) })
	}
}

func TestFailuresAreTyped(t *testing.T) {
	cases := []struct {
		status   int
		body     string
		header   []string
		kind     error
		attempts int
		wait     time.Duration
	}{
		{401, `{"error":{"message":"Wrong key: ` + testKey + `"}}`, nil, chat.ErrKey, 1, 0},
		{400, `{"error":{"message":"API key not valid.","status":"INVALID_ARGUMENT"}}`, nil, chat.ErrKey, 1, 0},
		{403, `{"error":{"message":"This API key is blocked.","status":"PERMISSION_DENIED"}}`, nil, chat.ErrKey, 1, 0},
		{403, `{"error":{"code":"unsupported_country_region_territory"}}`, nil, nil, 1, 0},
		{403, `<html>Blocked by the firewall`, nil, nil, 1, 0},
		{403, `{"error":{"code":403,"message":"Your input was flagged."}}`, nil, chat.ErrRefusal, 1, 0},
		{429, `{"error":"slow down"}`, nil, chat.ErrRateLimit, 3, 0},
		{429, `{}`, []string{"Retry-After", "600"}, chat.ErrRateLimit, 1, 10 * time.Minute},
		{429, `{}`, []string{"Retry-After", "Sat, 01 Jan 2000 01:00:00 GMT"}, chat.ErrRateLimit, 1, 0},
		{429, `[{"error":{"status":"RESOURCE_EXHAUSTED","details":[{"retryDelay":"90s"}]}}]`, nil, chat.ErrRateLimit, 1, 90 * time.Second},
		{429, `{"error":{"code":"insufficient_quota"}}`, nil, chat.ErrQuota, 1, 0},
		{402, ``, nil, chat.ErrQuota, 1, 0},
		{400, `{"error":{"message":"prompt is too long: 9 tokens > 8 maximum"}}`, nil, chat.ErrContextLength, 1, 0},
		{400, `{"error":{"code":"context_length_exceeded"}}`, nil, chat.ErrContextLength, 1, 0},
		{400, `{"error":{"message":"The input token count exceeds the maximum number of tokens allowed"}}`, nil, chat.ErrContextLength, 1, 0},
		{400, `{"error":{"message":"Range of input length should be [1, 8192]","code":"invalid_parameter_error"}}`, nil, chat.ErrContextLength, 1, 0},
		{400, `{"error":{"message":"Provider returned error","metadata":{"raw":"prompt is too long"}}}`, nil, chat.ErrContextLength, 1, 0},
		{500, `{"error":{"message":"upstream: Range of input length should be [1, 8192]"}}`, nil, chat.ErrContextLength, 1, 0},
		{429, `{"error":{"message":"Allocated quota exceeded, please increase your quota limit.","code":"insufficient_quota"}}`, nil, chat.ErrRateLimit, 3, 0},
		{429, `{"error":{"message":"Your prepayment credits are depleted.","status":"RESOURCE_EXHAUSTED"}}`, nil, chat.ErrQuota, 1, 0},
		{429, `{"error":{"message":"Request too large for m on tokens per min (TPM): Limit 3, Requested 5."}}`, nil, chat.ErrContextLength, 1, 0},
		{503, "<html>\xff" + strings.Repeat("x", 2<<20), nil, chat.ErrUnavailable, 3, 0},
		{404, `{"error":{"message":"no such model"}}`, nil, nil, 1, 0},
	}
	eachWire(t, func(t *testing.T, wire string) {
		for _, c := range cases {
			s := &script{respond: func(*http.Request, int) (*http.Response, error) { return response(c.status, c.body, c.header...), nil }}
			_, err := chat.Generate(t.Context(), s.model(wire), hello)
			e, ok := errors.AsType[*chat.Error](err)
			if !ok || !errors.Is(e.Kind, c.kind) || e.Status != c.status || s.attempts != c.attempts || c.wait != 0 && e.RetryAfter != c.wait {
				t.Errorf("%d %.80s: got %.200v after %d attempts", c.status, c.body, err, s.attempts)
			} else if text := err.Error(); strings.Contains(text, testKey) || len(text) > 5000 {
				t.Errorf("the error says too much: %.200s", text)
			}
		}
	})
}

func TestRetriesBeforeTheReplyBegins(t *testing.T) {
	eachWire(t, func(t *testing.T, wire string) {
		s := &script{respond: func(r *http.Request, attempt int) (*http.Response, error) {
			if !strings.Contains(string(must(io.ReadAll(r.Body))), "Hello") || attempt == 1 {
				return response(http.StatusServiceUnavailable, ""), nil
			}
			return response(http.StatusOK, openings[wire]+closings[wire], "Retry-After", "5"), nil
		}}
		equal(t, "reply", generate(t, s.model(wire), hello).Text(), "Hi")
		equal(t, "attempts", s.attempts, 2)

		s = &script{respond: func(*http.Request, int) (*http.Response, error) { return nil, io.ErrUnexpectedEOF }}
		_, err := chat.Generate(t.Context(), s.model(wire), hello)
		equal(t, fmt.Sprint(err, " is retryable"), chat.Retryable(err), true)
	})
}

func TestBrokenStreamsKeepWhatCame(t *testing.T) {
	eachWire(t, func(t *testing.T, wire string) {
		for _, tail := range []string{"", `data: {"cut`, "data: [DONE]\n\n"} {
			s := streaming(func(_ context.Context, w io.Writer) { fmt.Fprint(w, openings[wire]+tail) })
			reply, err := chat.Generate(t.Context(), s.model(wire), hello)
			if !errors.Is(err, chat.ErrUnavailable) || reply.Text() != "Hi" || !reply.Partial || s.attempts != 1 {
				t.Errorf("%q: got %+v, %v after %d attempts", tail, reply, err, s.attempts)
			}
		}
	})
}

func TestStalls(t *testing.T) {
	eachWire(t, func(t *testing.T, wire string) {
		pinging := streaming(func(ctx context.Context, w io.Writer) {
			fmt.Fprint(w, openings[wire])
			for {
				select {
				case <-ctx.Done():
					return
				case <-time.After(time.Second):
					fmt.Fprint(w, ": alive\n\nevent: ping\ndata: {}\n\n")
				}
			}
		})
		silent := &script{respond: func(r *http.Request, _ int) (*http.Response, error) {
			<-r.Context().Done()
			return nil, r.Context().Err()
		}}
		for _, s := range []*script{pinging, silent} {
			start := time.Now()
			_, err := chat.Generate(t.Context(), s.model(wire), hello)
			if !errors.Is(err, chat.ErrStalled) || errors.Is(err, context.Canceled) || time.Since(start) != 5*time.Minute {
				t.Errorf("got %v after %v", err, time.Since(start))
			}
		}
	})
}

func TestSlowReadersAndLongRepliesDoNotStall(t *testing.T) {
	eachWire(t, func(t *testing.T, wire string) {
		s := streaming(func(_ context.Context, w io.Writer) {
			for _, event := range []string{openings[wire], openings[wire], closings[wire]} {
				time.Sleep(4 * time.Minute)
				fmt.Fprint(w, event)
			}
		})
		for d, err := range s.model(wire).Stream(t.Context(), hello) {
			check(t, err)
			if d.Text != "" {
				time.Sleep(time.Hour)
			}
		}
	})
}

func TestCancellingAndLeavingEndTheRequest(t *testing.T) {
	eachWire(t, func(t *testing.T, wire string) {
		s := streaming(func(ctx context.Context, w io.Writer) {
			fmt.Fprint(w, openings[wire])
			<-ctx.Done()
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		reply, err := chat.Generate(ctx, s.model(wire), hello)
		if !errors.Is(err, context.DeadlineExceeded) || chat.Retryable(err) || reply.Text() != "Hi" || !reply.Partial {
			t.Errorf("got %+v, %v", reply, err)
		}
		for range s.model(wire).Stream(context.Background(), hello) {
			break
		}
	})
}

func TestOneEventCanBeLarge(t *testing.T) {
	long := strings.Repeat("x", 200_000)
	eachWire(t, func(t *testing.T, wire string) {
		s := streaming(func(_ context.Context, w io.Writer) {
			fmt.Fprint(w, "\uFEFF"+strings.Replace(openings[wire], "Hi", long+"\xff", 1)+"\n\n\n"+strings.TrimSpace(closings[wire]))
		})
		equal(t, "the text is whole", generate(t, s.model(wire), hello).Text() == long+"\uFFFD", true)
	})
}

func TestAnEndlessEventIsCutOff(t *testing.T) {
	model := replying("openai-chat", "data: "+strings.Repeat("x", 33<<20))
	if _, err := chat.Generate(t.Context(), model, hello); !errors.Is(err, chat.ErrCutOff) {
		t.Errorf("got %v", err)
	}
}

func TestAnEndlessReplyIsCutOff(t *testing.T) {
	eachWire(t, func(t *testing.T, wire string) {
		s := streaming(func(_ context.Context, w io.Writer) {
			more := strings.Replace(openings[wire], "Hi", strings.Repeat("x", 1<<20), 1)
			for err := error(nil); err == nil; {
				_, err = io.WriteString(w, more)
			}
		})
		if reply, err := chat.Generate(t.Context(), s.model(wire), hello); !errors.Is(err, chat.ErrCutOff) || !reply.Partial {
			t.Errorf("got %v", err)
		}
	})
}

// replying returns a model that answers every request with this stream.
func replying(wire, stream string) chat.Model {
	s := &script{respond: func(*http.Request, int) (*http.Response, error) { return response(http.StatusOK, stream), nil }}
	return s.model(wire)
}

func TestUsageHoldsAllThatIsBilled(t *testing.T) {
	for wire, stream := range map[string]string{
		"gemini": openings["gemini"] + closings["gemini"] + `data: {"usageMetadata":{"promptTokenCount":10,"toolUsePromptTokenCount":30,"candidatesTokenCount":2,"thoughtsTokenCount":5}}`,
		"xai":    openings["openai-chat"] + closings["openai-chat"] + `data: {"usage":{"prompt_tokens":40,"completion_tokens":2,"total_tokens":47,"completion_tokens_details":{"reasoning_tokens":5}}}`,
	} {
		equal(t, wire, generate(t, replying(wire, stream), hello).Usage(), chat.Usage{Input: 40, Output: 7, Reasoning: 5})
	}
}

func TestStreamTakesAHistoryThatWasCut(t *testing.T) {
	cut := chat.Request{Messages: chat.Messages{chat.ToolCall{ID: "gone"}.Result("3"), chat.User("Hello")}}
	for _, wire := range wires {
		for _, err := range replying(wire, openings[wire]+closings[wire]).Stream(t.Context(), cut) {
			check(t, err)
		}
	}
}

func TestGeminiGetsTheTypeOfASignedAddress(t *testing.T) {
	s := &script{respond: func(r *http.Request, _ int) (*http.Response, error) {
		if body := string(must(io.ReadAll(r.Body))); !strings.Contains(body, `"mimeType":"image/png"`) {
			t.Errorf("it got %s", body)
		}
		return response(http.StatusOK, openings["gemini"]+closings["gemini"]), nil
	}}
	generate(t, s.model("gemini"), chat.Request{Messages: chat.Messages{chat.User("Look.", chat.ImageURL("https://example.com/a.png?signature=1.2"))}})
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	var followed atomic.Bool
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { followed.Store(true) }))
	defer elsewhere.Close()
	server := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	defer server.Close()
	for _, wire := range wires {
		_, err := chat.Generate(t.Context(), connect(wire, settings{URL: server.URL}), hello)
		if e, ok := errors.AsType[*chat.Error](err); !ok || e.Status != http.StatusTemporaryRedirect || followed.Load() {
			t.Errorf("%s: got %v; followed: %v", wire, err, followed.Load())
		}
	}
}
