package middleware_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/internal/agenttest"
	"github.com/gyregraph/gyre/agent/middleware"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/sqlite"
	"github.com/gyregraph/gyre/tool"
)

func TestDetectors(t *testing.T) {
	for text, want := range map[string]string{
		"Mail ada.l+x@mail.example.co.uk.":            "Mail [email].",
		"José <josé@bücher.example>":                  "José <[email]>",
		"请写信给ada@example.com谢谢":                       "请写信给[email]谢谢",
		`{"to":"a\nada@example.com\n555-010-0199"}`:   `{"to":"a\n[email]\n[phone]"}`,
		"4111 1111 1111 1111 12 28":                   "[card] 12 28",
		"no. 7 4111-1111-1111-1111, 378282246310005":  "no. 7 [card], [card]",
		"+44 20 7946 0958 or (555) 010-0199":          "[phone] or [phone]",
		"from 192.0.2.1, 2001:db8::1.":                "from [ip], [ip].",
		"order 4111111111111112 at 1700000000004":     "",
		"2027-01-02 12:30:45 v1.2.3.4.5 a@b @c":       "",
		`{"score":0.5168804691962643}`:                "",
		"5168804691962643.25 -0.5168804691962643e-3":  "",
		"[0.516880469196264 3.5]":                     "",
		"1.4111 1111 1111 1111. No.4111111111111111.": "1.[card]. No.[card].",
		"0.25 4111111111111111 9.99":                  "0.25 [card] 9.99",
		"1+12345678 is 12345679":                      "",
	} {
		if got := middleware.IPAddress(middleware.Phone(middleware.CardNumber(middleware.Email(text)))); got != cmp.Or(want, text) {
			t.Errorf("%s became %s", text, got)
		}
	}
}

func TestRedact(t *testing.T) {
	find := agenttest.Simple("find", func(context.Context) (string, error) { return "bob@example.com", nil })
	fail := agenttest.Simple("fail", func(context.Context) (string, error) { return "", errors.New("no eve@example.com") })
	model := chattest.New(agenttest.Calls("find", "", "fail", ""), ok)
	thread := agenttest.Thread[state](t, agent.Config{Model: model, Tools: tool.Set{find, fail}, Middleware: use(middleware.Redact())})
	call := chat.ToolCall{ID: "1", Name: "find", Args: `{"card":4111111111111111,"who":["ann@example.com"]}`}
	input := chat.Messages{
		chat.System("help@example.com"),
		chat.User("ann@example.com", chat.ImageURL("https://example.com/a.png")),
		chat.Assistant("ann@example.com?", call),
		call.Result("none"),
		chat.User("4111 1111 1111 1111"),
	}
	before := fmt.Sprint(input)
	out, err := thread().Invoke(t.Context(), func(s *state) gyre.Update { return gyre.Append(&s.Messages, input...) })
	const want = "help@example.com | [email] | [email]?find() | =none | [card] | find()fail() | =[email] | !Error: no [email]"
	agenttest.Expect(t, out.Messages, err, want+" | ok")
	agenttest.Expect(t, model.Requests()[1].Messages, nil, want)
	first := model.Requests()[0].Messages
	agenttest.Expect(t, first, nil, "help@example.com | [email] | [email]?find() | =none | [card]")
	if args := first[2].ToolCalls[0].Args; args != `{"card":"[card]","who":["[email]"]}` || fmt.Sprint(input) != before {
		t.Errorf("sent the arguments %s; the input is now %v", args, input)
	}
}

func TestRedactReadsWhatATeammateWasTold(t *testing.T) {
	outside := chattest.New(ok)
	swarm, err := agent.Swarm[agent.SwarmState]([]agent.Config{
		{Name: "local", Model: chattest.New(agenttest.Calls("transfer_to_outside", ""))},
		{Name: "outside", Model: outside, Middleware: use(middleware.Redact())},
	})
	if err != nil {
		t.Fatal(err)
	}
	_, err = swarm.Invoke(t.Context(), agent.SwarmState{}, gyre.Input(agent.Say[agent.SwarmState]("ann@example.com")))
	agenttest.Expect(t, outside.Requests()[0].Messages, err, "[email] | *")
}

func TestRedactComesBeforeOtherModels(t *testing.T) {
	picker := chattest.New(agenttest.Calls(chat.AnswerTool, `{"tools":["a"]}`))
	config := agent.Config{
		Model: chattest.New(ok), Tools: tool.Set{agenttest.Simple("a", nil), agenttest.Simple("b", nil)},
		Middleware: use(middleware.PickTools(picker, 1), middleware.Redact()),
	}
	out, err := agenttest.Thread[state](t, config)().Invoke(t.Context(), say("ann@example.com"))
	agenttest.Expect(t, out.Messages, err, "[email] | ok")
	if seen := fmt.Sprint(picker.Requests()); strings.Contains(seen, "ann@") || !strings.Contains(seen, "[email]") {
		t.Errorf("the picker read %s", seen)
	}
}

func TestARedactedResultIsStoredNowhere(t *testing.T) {
	find := agenttest.Simple("find", func(context.Context) (string, error) { return "bob@example.com", nil })
	fail := agenttest.Simple("fail", func(context.Context) (string, error) { return "", errors.New("no eve@example.com") })
	path := filepath.Join(t.TempDir(), "threads.db")
	db, err := sqlite.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	config := agent.Config{Model: chattest.New(agenttest.Calls("find", "", "fail", ""), ok), Tools: tool.Set{find, fail}, Middleware: use(middleware.Redact())}
	graph, err := agent.New[state](config, gyre.WithSaver(db))
	if err != nil {
		t.Fatal(err)
	}
	_, err = graph.Thread("t").Invoke(t.Context(), say("go"))
	if err := errors.Join(err, db.Close()); err != nil {
		t.Fatal(err)
	}
	stored, err := os.ReadFile(path)
	if err != nil || bytes.Contains(stored, []byte("@example.com")) || !bytes.Contains(stored, []byte("[email]")) {
		t.Errorf("the file has an address, or no placeholder (%v)", err)
	}
}

func TestAnswersAreRedactedButOnlyTheAgents(t *testing.T) {
	type letter struct {
		To []string `json:"to"`
	}
	send := tool.New("send", "", func(_ context.Context, l letter) (string, error) { return fmt.Sprint(len(l.To[0])), nil })
	inner, err := agent.New[agent.State](agent.Config{
		Model:      chattest.New(agenttest.Calls("send", `{"to":["a"]}`), ok),
		Tools:      tool.Set{send},
		Middleware: use(middleware.Redact(), middleware.Approve()),
	})
	if err != nil {
		t.Fatal(err)
	}
	var own string
	ask := func(ctx context.Context, _ *agent.State) (_ gyre.Update, err error) {
		own, err = gyre.Interrupt[string](ctx, "Your address?")
		return nil, err
	}
	outer := gyre.New[agent.State]().AddSubgraph("in", inner).AddNode("inform", ask).AddEdge(gyre.Start, "in").AddEdge("in", "inform")
	graph, err := outer.Compile(gyre.WithSaver(checkpoint.NewMemory()))
	if err != nil {
		t.Fatal(err)
	}
	thread := graph.Thread("t")
	_, err = thread.Invoke(t.Context(), agent.Say[agent.State]("go"))
	edit := middleware.Approval{Decision: middleware.Edited, Args: []byte(`{"to":["ada@example.com"]}`), Reason: "Use ada@example.com."}
	if err := thread.Answer(t.Context(), agenttest.Questions(t, err, 1)[0].ID, edit); err != nil {
		t.Fatal(err)
	}
	_, err = thread.Invoke(t.Context(), nil)
	out, err := thread.Invoke(t.Context(), nil, gyre.Answer(agenttest.Questions(t, err, 1)[0].ID, "bob@example.com"))
	if err != nil || own != "bob@example.com" || !strings.HasSuffix(out.Messages[2].Text(), fmt.Sprint("\n", len("[email]"))) {
		t.Errorf("the graph's own node got %q, and the tool gave %+v: %v", own, out.Messages, err)
	}
	var stored strings.Builder
	if err := thread.Export(t.Context(), &stored); err != nil || strings.Contains(stored.String(), "ada@") || !strings.Contains(stored.String(), "bob@") {
		t.Errorf("the thread holds %s: %v", &stored, err)
	}
}

func TestRedactReadsArgumentsAsTheyAreMeant(t *testing.T) {
	for args, want := range map[string]string{
		`{"to": "ada\u0040example.com"}`:     `{"to": "[email]"}`,
		`{"to": "call\n415-555-0100"}`:       `{"to": "call\n[phone]"}`,
		`{"to": "\ud800 ada@example.com"}`:   "{\"to\": \"\uFFFD [email]\"}",
		"{\"to\": \"\x96 ada@example.com\"}": "{\"to\": \"\uFFFD [email]\"}",
	} {
		redacted := middleware.Redact().Input(chat.Assistant("", chat.ToolCall{Args: args}))
		if got := redacted.ToolCalls[0].Args; got != want {
			t.Errorf("%q became %q, want %q", args, got, want)
		}
	}
}

// A server redacts input twice, so the second pass must change nothing.
func FuzzRedact(f *testing.F) {
	f.Add("Mail ada@example.com, call +1 415 555 0100 or (415) 555-0100, pay 4111 1111 1111 1111 12/29.")
	f.Add(`{"to":"a\nb@c.de","card":4111111111111111}`)
	f.Add("415-555-0100415-555-0100 a@b.cc@d.ee")
	redact := middleware.Redact()
	f.Fuzz(func(t *testing.T, text string) {
		once := redact.Input(chat.Assistant(text, chat.ToolCall{Args: text}))
		if twice := redact.Input(once); twice.Text() != once.Text() {
			t.Errorf("%q became %q, and then %q", text, once.Text(), twice.Text())
		}
		if args := once.ToolCalls[0].Args; json.Valid([]byte(text)) && !json.Valid([]byte(args)) {
			t.Errorf("the arguments %q became %q", text, args)
		}
	})
}
