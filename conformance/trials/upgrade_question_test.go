package trials

import (
	"context"
	"regexp"
	"strings"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
)

// The first release stored a question with its private fields, and without the time.
func TestAnEarlierQuestionWithAPrivateFieldTakesItsAnswer(t *testing.T) {
	type deal struct {
		Margin int    `json:"margin" gyre:"private"`
		Signed string `json:"signed"`
	}
	sign := func(ctx context.Context, d *deal) (gyre.Update, error) {
		name, err := gyre.Interrupt[string](ctx, deal{Margin: 7})
		return gyre.Set(&d.Signed, name), err
	}
	graph := must(gyre.New[deal]().AddNode("sign", sign).AddEdge(gyre.Start, "sign").Compile(gyre.WithSaver(checkpoint.NewMemory())))
	ctx := t.Context()
	_, _ = graph.Thread("new").Invoke(ctx, must(graph.Input(deal{}))) // it pauses
	var export strings.Builder
	check(graph.Thread("new").Export(ctx, &export))
	earlier := strings.Replace(export.String(), `"value":{"margin":0`, `"value":{"margin":7`, 1)
	earlier = regexp.MustCompile(`,"asked":"[^"]*"`).ReplaceAllString(earlier, "")

	thread := graph.Thread("earlier")
	check(thread.Import(ctx, mended(earlier)))
	question := must(thread.State(ctx)).Questions[0]
	out, err := thread.Invoke(ctx, nil, gyre.Answer(question.ID, "Ada"))
	if !strings.Contains(string(question.Value), "7") || out.Signed != "Ada" || err != nil {
		t.Errorf("answering %s gave %+v and %v", question.Value, out, err)
	}
}
