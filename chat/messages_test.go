package chat_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gyregraph/gyre/chat"
)

// parse reads a conversation in shorthand: "s" and "u" are a system and a user
// message, "a:xy" calls x and y, and "x=1" is a result.
func parse(script string) (ms chat.Messages) {
	for word := range strings.FieldsSeq(script) {
		id, text, isResult := strings.Cut(word, "=")
		switch {
		case isResult:
			ms = append(ms, chat.ToolCall{ID: id}.Result(text))
		case word == "s":
			ms = append(ms, chat.System(word))
		case word == "u":
			ms = append(ms, chat.User(word))
		default:
			m := chat.Assistant(word)
			for _, id := range word[2:] {
				m.ToolCalls = append(m.ToolCalls, chat.ToolCall{ID: string(id)})
			}
			ms = append(ms, m)
		}
	}
	return ms
}

func format(ms chat.Messages) string {
	var words []string
	for _, m := range ms {
		switch {
		case m.IsError:
			words = append(words, m.ToolCallID+"=!")
		case m.Role == chat.RoleTool:
			words = append(words, m.ToolCallID+"="+m.Text())
		default:
			words = append(words, m.Text())
		}
	}
	return strings.Join(words, " ")
}

func TestRepair(t *testing.T) {
	for in, want := range map[string]string{
		"u a:xy y=2 x=1":      "u a:xy x=1 y=2",
		"u a:xy y=2 u":        "u a:xy x=! y=2 u",
		"u a:x u x=1":         "u a:x x=1 u",
		"x=1 u":               "u",
		"x=1 a:x":             "a:x x=1",
		"a:x x=1 x=2":         "a:x x=2",
		"a:x u a:x x=2":       "a:x x=! u a:x x=2",
		"a:x x=1 a:x":         "a:x x=1 a:x x=!",
		"a:xx x=1 x=2 a:y":    "a:xx x=1 x=2 a:y y=!",
		"a:x a:y y=2 x=1 a:z": "a:x x=1 a:y y=2 a:z z=!",
	} {
		if got := format(parse(in).Repair()); got != want {
			t.Errorf("%s: got %s, want %s", in, got, want)
		}
	}
	valid := parse("s u a:xy x=1 y=2 a: u")
	if n := testing.AllocsPerRun(1, func() { valid.Repair() }); n > 0 {
		t.Errorf("%v allocations for a valid conversation", n)
	}
}

func TestKeepLast(t *testing.T) {
	const all = "s u a:xy x=1 y=2 a: u"
	for n, want := range map[int]string{
		-1: "s", 0: "s", 2: "s a: u", 3: "s a:xy x=1 y=2 a: u", 5: "s a:xy x=1 y=2 a: u", 6: all, 99: all,
	} {
		if got := format(parse(all).KeepLast(n)); got != want {
			t.Errorf("%d: got %s, want %s", n, got, want)
		}
	}
	for in, want := range map[string]string{"u a:x a:y x=1 y=2": "a:x a:y x=1 y=2", "u u z=1": "z=1", "": ""} {
		if got := format(parse(in).KeepLast(1)); got != want {
			t.Errorf("%s: got %s, want %s", in, got, want)
		}
	}
}

// conversations have calls with unique IDs, whose results are missing, repeated
// or late.
var conversations = rapid.Custom(func(t *rapid.T) (ms chat.Messages) {
	var calls []chat.ToolCall
	for _, kind := range rapid.SliceOfN(rapid.IntRange(0, 5), 0, 20).Draw(t, "kinds") {
		switch {
		case kind <= 2:
			m := chat.Assistant("a")
			for range kind {
				calls = append(calls, chat.ToolCall{ID: fmt.Sprint(len(calls))})
				m.ToolCalls = append(m.ToolCalls, calls[len(calls)-1])
			}
			ms = append(ms, m)
		case kind == 3 || calls == nil:
			ms = append(ms, chat.User("u"))
		default:
			ms = append(ms, rapid.SampledFrom(calls).Draw(t, "call").Result("real"))
		}
	}
	return ms
})

func answers(id string) func(chat.Message) bool {
	return func(m chat.Message) bool { return m.ToolCallID == id }
}

func TestRepairedConversationsAreValid(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ms := conversations.Draw(t, "messages")
		ms = ms[rapid.IntRange(0, len(ms)).Draw(t, "cut"):]
		var want chat.Messages
		for _, m := range ms {
			if m.Role != chat.RoleTool {
				want = append(want, m)
			}
			for _, call := range m.ToolCalls {
				if slices.ContainsFunc(ms, answers(call.ID)) {
					want = append(want, call.Result("real"))
				} else {
					want = append(want, call.Failure(""))
				}
			}
		}
		if got := ms.Repair(); format(got) != format(want) || !reflect.DeepEqual(got.Repair(), got) {
			t.Fatalf("got %s, want %s", format(got), format(want))
		}
	})
}

func TestBoundaryIsTheLastSafeCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ms := conversations.Draw(t, "messages")
		parts := func(cut int) bool {
			return slices.ContainsFunc(ms[:cut], func(m chat.Message) bool {
				return slices.ContainsFunc(m.ToolCalls, func(c chat.ToolCall) bool { return slices.ContainsFunc(ms[cut:], answers(c.ID)) })
			})
		}
		for i := range len(ms) + 1 {
			want := i
			for parts(want) {
				want--
			}
			if got := ms.Boundary(i); got != want {
				t.Fatalf("Boundary(%d) = %d, want %d", i, got, want)
			}
		}
	})
}
