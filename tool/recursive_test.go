package tool_test

import (
	"context"
	"testing"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/tool"
)

type outline struct {
	Title string    `json:"title"`
	Pages int       `json:"pages,omitempty"`
	Parts []outline `json:"parts,omitempty"`
}

func TestARecursiveStructServesAsArgumentsAndAsAnAnswer(t *testing.T) {
	const book = `{"title":"Book","pages":null,"parts":[{"title":"One","parts":null}]}`
	first := tool.New("first", "", func(_ context.Context, o outline) (string, error) { return o.Parts[0].Title, nil })
	if got, err := first.Call(t.Context(), nil, book); got.Text != "One" {
		t.Errorf("the tool gives %+v, %v", got, err)
	}
	req := chat.Request{Messages: chat.Messages{chat.User("Outline it.")}}
	one, err := chat.Extract[outline](t.Context(), chattest.New(chat.Assistant(book)), req)
	if err != nil || one.Parts[0].Title != "One" {
		t.Errorf("got %+v, %v", one, err)
	}
	many, err := chat.Extract[[]*outline](t.Context(), chattest.New(chat.Assistant(`{"value":[`+book+`,null]}`)), req)
	if err != nil || many[0].Parts[0].Title != "One" || many[1] != nil {
		t.Errorf("got %+v, %v", many, err)
	}
}
