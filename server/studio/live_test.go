package studio_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/chat/openai"
	"github.com/gyregraph/gyre/internal/testenv"
	"github.com/gyregraph/gyre/tool"
)

func TestParallelCallsOfARealModel(t *testing.T) {
	template := testenv.ModelFile(t, "Qwen-Qwen2.5-7B-Instruct.jinja")
	url := testenv.Llama(t, "chat.gguf", "--ctx-size", "1024", "--temp", "0", "--chat-template-file", template)
	model := must(openai.New(openai.Config{Provider: "llamacpp", Model: "small", BaseURL: url + "/v1"}))

	// The model's reply is held back from the thread, so that what the page shows until then was streamed.
	generated := make(gate)
	streamed := make(gate)
	steer := func(ctx context.Context, call agent.ModelCall, next agent.ModelFunc) (agent.Reply, error) {
		if call.Request.Messages.Last().Role == chat.RoleTool {
			call.Model = chattest.New(chat.Assistant("Take an umbrella."))
			return next(ctx, call)
		}
		call.Request.ToolChoice = chat.ToolsRequired
		call.Request.MaxTokens = 100
		reply, err := next(ctx, call)
		close(generated)
		if err != nil {
			return reply, err
		}
		return reply, streamed.wait(ctx)
	}
	type place struct {
		City string `json:"city"`
	}
	gates := map[string]gate{"Oslo": make(gate), "Rome": make(gate)}
	weather := tool.New("weather", "", func(ctx context.Context, p place) (string, error) {
		return "Rain in " + p.City, gates[p.City].wait(ctx)
	})
	config := agent.Config{Model: model, Tools: tool.Set{weather}, Middleware: []agent.Middleware{{Model: steer}}}
	p := open(t, serve(t, must(agent.New[agent.State](config, gyre.Record()))).url)

	// A model of this size makes calls only if they are spelled out.
	const call = "\n<tool_call>\n{\"name\": \"weather\", \"arguments\": {\"city\": %q}}\n</tool_call>"
	p.say("Repeat this exactly:" + fmt.Sprintf(call, "Oslo") + fmt.Sprintf(call, "Rome"))
	p.see(".outcome", "Running")
	<-generated // which a busy machine may take longer for than a test waits for the page
	p.see("[data-arriving=true] .call", "weather", "Oslo")
	p.see("[data-arriving=true] .call", "weather", "Rome")
	p.count(".call", 2)
	close(streamed)

	close(gates["Rome"])
	p.see(".call", "Rain in Rome")
	p.click("Calls")
	p.list(".waterfall button .title", "small", "weather") // while the run goes on
	p.snap("real-model")
	close(gates["Oslo"])
	p.see(".call", "Rain in Oslo")
	p.list(".waterfall button .title", "small", "weather", "weather", "model")
	p.count(".call", 2)
}

func TestWaitingFindsEveryQuestion(t *testing.T) {
	g := make(gate)
	ask := func(ctx context.Context, s *article) (gyre.Update, error) {
		if s.Topic == "" {
			_, err := gyre.Receive[string](ctx, "topic")
			return nil, err
		}
		_, err := gyre.Interrupt[bool](ctx, "Write about "+s.Topic+"?")
		return nil, err
	}
	work := func(ctx context.Context, s *article) (gyre.Update, error) {
		if s.Topic == "winds" {
			return nil, g.wait(ctx)
		}
		return nil, nil
	}
	s := serve(t, must(gyre.New[article]().AddNode("ask", ask).AddNode("work", work).
		AddEdge(gyre.Start, "ask").AddEdge(gyre.Start, "work").Compile(gyre.WithName("desk"))))
	// A whole page of threads has waited longer, for something other than an answer.
	var seeding sync.WaitGroup
	for range 100 {
		seeding.Go(func() { s.seed("desk", object{}) })
	}
	seeding.Wait()
	s.seed("desk", object{"topic": "tides"})
	p := open(t, s.url+"#page=waiting")
	p.see(".asking", "Write about tides?")

	thread := s.post("threads", object{})["thread_id"].(string)
	s.post("threads/"+thread+"/runs", object{"assistant_id": "desk", "input": object{"topic": "winds"}})
	p.see(".asking", "Write about winds?")
	p.count(".asking", 2)
}

func TestAWaitForASignal(t *testing.T) {
	pay := func(ctx context.Context, s *article) (gyre.Update, error) {
		amount, err := gyre.Receive[int](ctx, "paid")
		return gyre.Set(&s.Topic, fmt.Sprint("paid ", amount)), err
	}
	s := serve(t, must(gyre.New[article]().AddNode("pay", pay).AddEdge(gyre.Start, "pay").Compile(gyre.WithName("order"))))
	p := s.openThread("order", s.seed("order", object{}))
	p.see(".signal", "pay waits for the signal “paid”")
	p.count(".outcome", 0)
	p.node("pay", "waiting")
	p.fill("Value of paid", `"five"`)
	p.click("Send signal")
	p.count(".signal .alert", 1)
	p.snap("signal")
	p.fill("Value of paid", "5")
	p.click("Send signal")
	p.see(".values", "paid 5")
}
