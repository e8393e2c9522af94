// Writer has a model outline a topic and then write the article, and prints the
// model's reasoning if it shows any. A last node counts, and writes nothing.
//
//	go run ./examples/writer bees
package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/examples/internal/connect"
	"github.com/gyregraph/gyre/examples/internal/demo"
	"github.com/gyregraph/gyre/examples/internal/standin"
)

// State is filled in from top to bottom.
type State struct {
	Topic   string `json:"topic"`
	Outline string `json:"outline"`
	Article string `json:"article"`
}

// writer holds the model: a handle belongs with the nodes, not in the state.
type writer struct{ model chat.Model }

func (w writer) outline(ctx context.Context, s *State) (gyre.Update, error) {
	text, err := w.write(ctx, "Outline", "Write a numbered outline of three points on the topic.", s.Topic)
	return gyre.Set(&s.Outline, text), err
}

func (w writer) article(ctx context.Context, s *State) (gyre.Update, error) {
	text, err := w.write(ctx, "Article", "Write a short article from the outline.", s.Topic+"\n\n"+s.Outline)
	return gyre.Set(&s.Article, text), err
}

func (w writer) write(ctx context.Context, heading, instructions, material string) (string, error) {
	reply, err := chat.Generate(ctx, w.model, chat.Request{System: instructions, Messages: chat.Messages{chat.User(material)}})
	if err != nil {
		return "", err
	}
	fmt.Printf("# %s\n\n", heading)
	if reasoning := reply.Reasoning(); reasoning != "" {
		fmt.Printf("Reasoning: %s\n\n", reasoning)
	}
	fmt.Printf("%s\n\n", reply.Text())
	return reply.Text(), nil
}

func statistics(_ context.Context, s *State) (gyre.Update, error) {
	fmt.Printf("The outline has %d words and the article %d.\n", len(strings.Fields(s.Outline)), len(strings.Fields(s.Article)))
	return nil, nil // a nil update changes nothing
}

func main() { demo.Main("bees", run) }

func run(ctx context.Context, topic string) error {
	model, err := connect.Model(standin.Writer)
	if err != nil {
		return err
	}
	w := writer{model}
	graph, err := gyre.New[State]().
		AddNode("outline", w.outline).
		AddNode("article", w.article).
		AddNode("statistics", statistics).
		AddEdge(gyre.Start, "outline").
		AddEdge("outline", "article").
		AddEdge("article", "statistics").
		Compile()
	if err != nil {
		return err
	}
	_, err = graph.Invoke(ctx, State{Topic: topic})
	return err
}
