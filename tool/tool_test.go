package tool_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/tool"
)

func giving[Out any](out Out, options ...tool.Option) *tool.Tool {
	return tool.New("give", "", func(context.Context, struct{}) (Out, error) { return out, nil }, options...)
}

func TestResults(t *testing.T) {
	image := chat.Image("image/png", []byte("png"))
	cases := map[string]struct {
		tool *tool.Tool
		want tool.Result
	}{
		"string":        {giving(`a "b"`), tool.Result{Text: `a "b"`}},
		"number":        {giving(-5), tool.Result{Text: "-5"}},
		"struct":        {giving(struct{ A string }{"<b>"}), tool.Result{Text: `{"A":"<b>"}`}},
		"image":         {giving(image), tool.Result{Blocks: []chat.Block{image}}},
		"result":        {giving(tool.Result{Text: "bye", EndLoop: true}), tool.Result{Text: "bye", EndLoop: true}},
		"invalid UTF-8": {giving("a\xffb"), tool.Result{Text: "a\uFFFDb"}},
		"at the limit":  {giving("abcd", tool.MaxText(4)), tool.Result{Text: "abcd"}},
		"no limit":      {giving("abcd", tool.MaxText(0)), tool.Result{Text: "abcd"}},
		"cut in a character": {
			giving("日本語", tool.MaxText(4)),
			tool.Result{Text: "日\n[The result was cut after 4 of its 9 bytes.]"},
		},
		"cut across blocks": {
			giving(tool.Result{Text: "ab", Blocks: []chat.Block{chat.Text("cdef"), image, chat.Text("gh")}}, tool.MaxText(4)),
			tool.Result{Text: "ab", Blocks: []chat.Block{chat.Text("cd"), image, chat.Text("\n[The result was cut after 4 of its 8 bytes.]")}},
		},
		"huge image": {
			giving(chat.Image("image/png", make([]byte, 4<<20))),
			tool.Result{Blocks: []chat.Block{chat.Text("[Left out: content of type image/png that is over 5 MiB.]")}},
		},
	}
	for name, c := range cases {
		if got, err := c.tool.Call(t.Context(), nil, ""); err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %.200v, %v; want %v", name, got, err, c.want)
		}
	}
	if _, err := giving(math.NaN()).Call(t.Context(), nil, "{}"); err == nil {
		t.Error("NaN passed as JSON")
	}
}

func TestResultsAndErrorsAreCutByDefault(t *testing.T) {
	long := strings.Repeat("x", 200_000)
	result, _ := giving(long).Call(t.Context(), nil, "{}")
	for _, r := range []tool.Result{result, tool.Failure(long)} {
		if len(r.Text) > 100_100 || !strings.Contains(r.Text, "was cut") {
			t.Errorf("%d bytes got through", len(r.Text))
		}
	}
}

func TestBadArgumentsNeverReachTheFunction(t *testing.T) {
	reached := func() { t.Error("the function ran") }
	typed := tool.New("typed", "", func(context.Context, struct{ N int }) (int, error) { reached(); return 0, nil })
	raw := tool.Raw(chat.ToolSpec{Name: "raw"}, func(context.Context, json.RawMessage) (tool.Result, error) {
		reached()
		return tool.Result{}, nil
	})
	malformed := []string{`{"N":`, `[]`, `null`, `{"N":1,"N":2}`}
	for subject, cases := range map[*tool.Tool][]string{raw: malformed, typed: append(malformed, ``, `{"N":"1"}`, `{"N":1,"M":2}`)} {
		for _, args := range cases {
			_, err := subject.Call(t.Context(), nil, args)
			if !errors.Is(err, tool.ErrArguments) || !errors.Is(subject.CheckArgs(args), tool.ErrArguments) {
				t.Errorf("%s took %q: %v", subject.Name(), args, err)
			}
		}
	}
}

func TestNewPanicsOnAMistake(t *testing.T) {
	for want, build := range map[string]func(){
		"must be a struct": func() { tool.New("t", "", func(context.Context, string) (int, error) { return 0, nil }) },
		"chan":             func() { tool.New("t", "", func(context.Context, struct{ C chan int }) (int, error) { return 0, nil }) },
		"needs a name":     func() { tool.New("", "", func(context.Context, struct{}) (int, error) { return 0, nil }) },
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("got %s, want %s", got, want)
				}
			}()
			build()
		}()
	}
}

func TestTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wait := tool.New("wait", "", func(ctx context.Context, _ struct{}) (int, error) {
			<-ctx.Done()
			return 0, ctx.Err()
		})
		_, err := wait.With(tool.Timeout(time.Minute)).Call(t.Context(), nil, "{}")
		if !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "timed out after 1m") {
			t.Error(err)
		}
	})
}

func TestRun(t *testing.T) {
	fatal := tool.New("fatal", "", func(context.Context, struct{}) (int, error) { return 0, tool.Fatal(errors.New("down")) })
	tools := tool.Set{giving("gift"), fatal}
	for name, want := range map[string]string{"give": "gift", "take": `Error: there is no tool named "take"; the tools are: give, fatal`} {
		got, err := tools.Run(t.Context(), chat.ToolCall{ID: "c1", Name: name})
		if err != nil || got.Text() != want || got.ToolCallID != "c1" || got.IsError != (name == "take") {
			t.Errorf("got %+v, %v", got, err)
		}
	}
	if _, err := tools.Run(t.Context(), chat.ToolCall{Name: "fatal"}); !tool.StopsRun(err) {
		t.Error(err)
	}
}

type cart struct{ Items []string }

func TestWithStateFindsAnEmbeddedStruct(t *testing.T) {
	count := tool.WithState("count", "", func(_ context.Context, s *cart, _ struct{}) (int, gyre.Update, error) {
		return len(s.Items), nil, nil
	})
	type inner struct {
		User string
		cart
	}
	var state struct {
		Turns int
		inner
	}
	state.Items = []string{"tea", "jam"}
	if got, err := count.Call(t.Context(), &state, "{}"); got.Text != "2" {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := count.Call(t.Context(), nil, "{}"); !tool.StopsRun(err) {
		t.Errorf("without a state: %v", err)
	}

	err := tool.Set{count, count, nil}.Check(&struct{ User string }{})
	for _, want := range []string{"must embed tool_test.cart", `two tools are named "count"`, "tool 2 is nil"} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%v lacks %s", err, want)
		}
	}
}
