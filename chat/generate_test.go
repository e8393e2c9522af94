package chat_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
)

// pieces is a model that sends just these deltas.
type pieces iter.Seq[chat.Chunk]

func (p pieces) Stream(context.Context, chat.Request) iter.Seq2[chat.Chunk, error] {
	return func(yield func(chat.Chunk, error) bool) {
		p(func(d chat.Chunk) bool { return yield(d, nil) })
	}
}

func sending(deltas ...chat.Chunk) chat.Model { return pieces(slices.Values(deltas)) }

func ending(finish chat.Finish) chat.Chunk {
	return chat.Chunk{Response: &chat.Response{Finish: finish}}
}

func TestGenerateAssembles(t *testing.T) {
	reply, err := chat.Generate(t.Context(), sending(
		chat.Chunk{Reasoning: "Hm"}, chat.Chunk{Reasoning: "m."},
		chat.Chunk{Block: &chat.Block{Type: chat.BlockReasoning, Opaque: "sig"}},
		chat.Chunk{Index: 7, Call: &chat.ToolCall{ID: "a", Name: "f", Args: `{"n": `}},
		chat.Chunk{Text: "One "}, chat.Chunk{Text: "two"},
		chat.Chunk{Index: 9, Call: &chat.ToolCall{ID: "a", Name: "g"}},
		chat.Chunk{Index: 7, Call: &chat.ToolCall{ID: "other", Args: `1}`}},
		ending(chat.FinishStop),
	), chat.Request{})
	if err != nil || reply.ID == "" || len(reply.ToolCalls) != 2 || reply.ToolCalls[1].ID == "a" {
		t.Fatalf("got %+v, %v", reply, err)
	}
	want := chat.Message{
		ID: reply.ID, Role: chat.RoleAssistant, Response: &chat.Response{Finish: chat.FinishToolCalls},
		Blocks:    []chat.Block{{Type: chat.BlockReasoning, Text: "Hmm.", Opaque: "sig"}, {Type: chat.BlockCall}, chat.Text("One two")},
		ToolCalls: []chat.ToolCall{{ID: "a", Name: "f", Args: `{"n":1}`}, {ID: reply.ToolCalls[1].ID, Name: "g", Args: "{}"}},
	}
	if !reflect.DeepEqual(reply, want) {
		t.Errorf("got  %+v\nwant %+v", reply, want)
	}
}

func TestScriptsPlayRepliesWhole(t *testing.T) {
	usage := chat.Usage{Input: 5, Output: 4, CacheRead: 3, CacheWrite: 2, Reasoning: 1}
	want := chat.Assistant("", chat.ToolCall{ID: "a", Name: "f", Args: "{}"})
	want.Blocks = []chat.Block{{Type: chat.BlockReasoning, Text: "Let me see.", Opaque: "sig"}, chat.Text("A map: "), chat.ImageURL("u")}
	want.Response = &chat.Response{Finish: chat.FinishToolCalls, Usage: usage}
	model := chattest.New(want)

	got, err := chat.Generate(t.Context(), model, chat.Request{Messages: parse("u a:x")})
	if want.ID = got.ID; err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	if sum := got.Usage().Add(usage); sum != (chat.Usage{Input: 10, Output: 8, CacheRead: 6, CacheWrite: 4, Reasoning: 2}) {
		t.Errorf("twice the usage is %+v", sum)
	}
	if sent := format(model.Requests()[0].Messages); sent != "u a:x x=!" {
		t.Errorf("the model saw %s", sent)
	}
	if _, err := chat.Generate(t.Context(), model, chat.Request{}); err == nil {
		t.Error("the script did not end")
	}
}

func TestUnfinishedRepliesAreErrors(t *testing.T) {
	endless := func(d func(i int) chat.Chunk) chat.Model {
		return pieces(func(yield func(chat.Chunk) bool) {
			for i := 0; ; i++ {
				if !yield(d(i)) {
					return
				}
			}
		})
	}
	page := strings.Repeat("x", 1<<16)
	for _, c := range []struct {
		model chat.Model
		kind  error
		says  string
	}{
		{sending(chat.Chunk{Reasoning: "Hm"}, ending(chat.FinishLength)), chat.ErrCutOff, "reasoning used up the token limit"},
		{sending(chat.Chunk{Text: "It is"}, ending(chat.FinishLength)), chat.ErrCutOff, "limit was reached"},
		{sending(chat.Chunk{Call: &chat.ToolCall{Name: "f", Args: `{"path": "/da`}}, ending(chat.FinishLength)), chat.ErrCutOff, "in a tool call"},
		{sending(chat.Chunk{Response: &chat.Response{Finish: chat.FinishRefusal, Refusal: "No."}}), chat.ErrRefusal, "No."},
		{endless(func(int) chat.Chunk { return chat.Chunk{Text: page} }), chat.ErrCutOff, "32 MiB"},
		{endless(func(int) chat.Chunk { return chat.Chunk{} }), chat.ErrCutOff, "32 MiB"},
		{endless(func(i int) chat.Chunk { return chat.Chunk{Index: i, Text: "x"} }), chat.ErrCutOff, "4096 blocks"},
	} {
		reply, err := chat.Generate(t.Context(), c.model, chat.Request{})
		if !errors.Is(err, c.kind) || !strings.Contains(err.Error(), c.says) || !reply.Partial {
			t.Errorf("got %v, want %s", err, c.says)
		}
	}
}

func TestCancellingKeepsWhatWasShown(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	reply, err := chat.Generate(ctx, pieces(func(yield func(chat.Chunk) bool) {
		for i := 1; yield(chat.Chunk{Text: fmt.Sprint(i)}); i++ {
			if i == 4 {
				cancel()
			}
		}
	}), chat.Request{})
	if !errors.Is(err, context.Canceled) || reply.Plain != "1234" || !reply.Partial {
		t.Errorf("got %+v, %v", reply, err)
	}
}

type rating struct {
	Stars int `json:"stars"`
}

func (r rating) Validate() error {
	if r.Stars > 5 {
		return errors.New("five stars at most")
	}
	return nil
}

func TestExtractSendsFaultsBack(t *testing.T) {
	model := chattest.New(
		chat.Assistant("Four, I think."),
		chattest.Call(chat.AnswerTool, `{"stars":9}`),
		chattest.Call(chat.AnswerTool, `{"stars":4.0}`),
	)
	got, err := chat.Extract[rating](t.Context(), model, chat.Request{Messages: chat.Messages{chat.User("Rate it.")}})
	if err != nil || got.Stars != 4 {
		t.Fatalf("got %v, %v", got, err)
	}
	for i, fault := range []string{"not valid JSON", "five stars at most"} {
		if told := model.Requests()[i+1].Messages.Last().Text(); !strings.Contains(told, fault) {
			t.Errorf("the model was told %q, want %s", told, fault)
		}
	}
}

func TestExtractGivesUp(t *testing.T) {
	wrong := chattest.Call(chat.AnswerTool, `{}`)
	model := chattest.New(wrong, wrong, wrong, wrong)
	_, err := chat.Extract[rating](t.Context(), model, chat.Request{})
	if !errors.Is(err, chat.ErrFormat) || !strings.Contains(err.Error(), "stars") || len(model.Requests()) != 3 {
		t.Errorf("got %v after %d requests", err, len(model.Requests()))
	}
}

func TestExtractOtherTypes(t *testing.T) {
	list, err := chat.Extract[[]int](t.Context(), chattest.New(chat.Assistant("```json\n{\"value\":[1,2]}\n```")), chat.Request{})
	if err != nil || !slices.Equal(list, []int{1, 2}) {
		t.Errorf("got %v, %v", list, err)
	}
	model := chattest.New(chat.Assistant(`{"value":null}`), chat.Assistant(`{"value":{"stars":9}}`), chat.Assistant(`{"value":{"stars":3}}`))
	if got, err := chat.Extract[*rating](t.Context(), model, chat.Request{}); err != nil || got != nil {
		t.Errorf("got %v, %v; want nothing", got, err)
	}
	if got, err := chat.Extract[*rating](t.Context(), model, chat.Request{}); err != nil || got.Stars != 3 {
		t.Errorf("got %v, %v; want 3 stars", got, err)
	}
	if _, err := chat.Extract[chan int](t.Context(), chattest.New(), chat.Request{}); err == nil || !strings.Contains(err.Error(), "no schema") {
		t.Errorf("got %v", err)
	}
}

// FuzzAssembly reads each piece of its input as a delta, whose first byte gives
// the kind and the index.
func FuzzAssembly(f *testing.F) {
	f.Add(`0Hello |0world|1hm|2{"a": |3id|4name|21}|7[1 ]`)
	f.Fuzz(func(t *testing.T, script string) {
		var deltas []chat.Chunk
		for piece := range strings.SplitSeq(strings.ToValidUTF8(script, "?"), "|") {
			if piece == "" || piece[0] >= 0x80 {
				continue
			}
			n, s := int(piece[0]-'0'), piece[1:]
			d := []chat.Chunk{{Text: s}, {Reasoning: s}, {Call: &chat.ToolCall{Args: s}}, {Call: &chat.ToolCall{ID: s}}, {Call: &chat.ToolCall{Name: s}}}[n%5]
			d.Index = n / 5 % 3
			deltas = append(deltas, d)
		}
		reply, err := chat.Generate(t.Context(), sending(deltas...), chat.Request{})
		if stored := roundTrip(t, reply); err != nil || !reflect.DeepEqual(stored, reply) {
			t.Fatalf("%#v (%v) was stored as\n%#v", reply, err, stored)
		}
		size := 0
		for _, d := range deltas {
			size += len(d.Text) + len(d.Reasoning)
		}
		if got := len(reply.Text()) + len(reply.Reasoning()); got != size {
			t.Errorf("%d bytes of %d arrived", got, size)
		}
	})
}

func BenchmarkGenerateCall(b *testing.B) {
	model := sending(chat.Chunk{Call: &chat.ToolCall{ID: "c1", Name: "add", Args: `{"a":1,"b":1}`}})
	b.ReportAllocs()
	for b.Loop() {
		if _, err := chat.Generate(context.Background(), model, chat.Request{}); err != nil {
			b.Fatal(err)
		}
	}
}
