package mcp_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/testenv"
	"github.com/gyregraph/gyre/tool/mcp"
)

type called struct{ Text string }

// converse calls a tool on a thread, with a new client after each pause as if
// the process had restarted. It returns the questions and the result.
func converse(t *testing.T, server mcp.Server, name string, answers ...mcp.Answer) ([]mcp.Question, string) {
	t.Helper()
	server.Elicitation = true
	saver := checkpoint.NewMemory()
	input := func(s *called) gyre.Update { return gyre.Set(&s.Text, "") }
	var options []gyre.RunOption
	var questions []mcp.Question
	for {
		remote := find(t, connect(t, server), name)
		graph, err := gyre.New[called]().AddNode("call", func(ctx context.Context, s *called) (gyre.Update, error) {
			result, err := remote.Call(ctx, nil, "{}")
			return gyre.Set(&s.Text, result.Text), err
		}).AddEdge(gyre.Start, "call").Compile(gyre.WithSaver(saver))
		if err != nil {
			t.Fatal(err)
		}
		out, err := graph.Thread("t").Invoke(t.Context(), input, options...)
		if err == nil {
			return questions, out.Text
		}
		paused, ok := errors.AsType[*gyre.Paused](err)
		if !ok || len(questions) == len(answers) {
			t.Fatalf("after %+v: %v", questions, err)
		}
		var q mcp.Question
		if err := json.Unmarshal(paused.Questions[0].Value, &q); err != nil {
			t.Fatal(err)
		}
		input = nil
		options = []gyre.RunOption{gyre.Answer(paused.Questions[0].ID, answers[len(questions)])}
		questions = append(questions, q)
	}
}

func TestAServersQuestionPausesTheRun(t *testing.T) {
	for _, style := range []string{"stateful", "stateless"} {
		t.Run(style, func(t *testing.T) {
			var booked atomic.Int32
			server := sdk.NewServer(&sdk.Implementation{Name: "tables"}, nil)
			addTool(server, "book", nil, func(req *sdk.CallToolRequest) *sdk.CallToolResult {
				answer, ok := req.Params.InputResponses["guests"].(*sdk.ElicitResult)
				if !ok {
					form := json.RawMessage(`{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"]}`)
					question := &sdk.ElicitParams{Mode: "form", Message: "How many?", RequestedSchema: form}
					return &sdk.CallToolResult{InputRequests: sdk.InputRequestMap{"guests": question}, RequestState: "table 4"}
				}
				booked.Add(1)
				return &sdk.CallToolResult{Content: text(fmt.Sprint(req.Params.RequestState, " ", answer.Action, " ", answer.Content))}
			})
			tables := mcp.Server{URL: listen(t, handlerOf(server, styles[style]))}

			questions, result := converse(t, tables, "book",
				mcp.Answer{Action: mcp.Accept, Content: map[string]any{"n": "two"}},
				mcp.Answer{Action: mcp.Accept, Content: map[string]any{"n": 2}})
			if result != "table 4 accept map[n:2]" || booked.Load() != 1 {
				t.Errorf("got %q after %d bookings", result, booked.Load())
			}
			if len(questions) != 2 || questions[0].Message != "How many?" || !strings.HasPrefix(questions[1].Refused, "n: ") {
				t.Errorf("the questions were %+v", questions)
			}
			if _, result := converse(t, tables, "book", mcp.Answer{Action: mcp.Decline}); result != "table 4 decline map[]" {
				t.Errorf("declining gives %q", result)
			}
			if got, err := connect(t, tables)[0].Call(t.Context(), nil, "{}"); err == nil && !got.IsError {
				t.Errorf("a server that may not ask gave %+v", got)
			}
		})
	}
}

func TestEverythingAsksAQuestion(t *testing.T) {
	answer := mcp.Answer{Action: mcp.Accept, Content: map[string]any{"name": "Ada"}}
	questions, result := converse(t, mcp.Server{Command: testenv.Program(t, everything)}, "trigger-elicitation-request", answer)
	if len(questions) != 1 || !strings.Contains(result, "Ada") {
		t.Errorf("got %q after %+v", result, questions)
	}
}
