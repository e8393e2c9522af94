package studio_test

import (
	"context"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/eval"
	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/sqlite"
	"github.com/gyregraph/gyre/tool"
	"github.com/gyregraph/gyre/tool/workspace"
)

// obedient is a model that tracks a parcel, and then says what its instructions tell it to.
var obedient = chattest.Func(func(_ context.Context, req chat.Request) (chat.Message, error) {
	time.Sleep(20 * time.Millisecond) // for a bar in the waterfall
	reply := chat.Assistant(strings.TrimPrefix(req.System, "Say: "))
	if last := req.Messages.Last(); last.Role == chat.RoleUser {
		reply = chattest.Call("track", `{"order":7}`)
		if strings.Contains(last.Text(), "refund") {
			reply = chattest.Call("refund", `{"order":7}`)
		}
	}
	reply.Response = &chat.Response{Finish: chat.FinishStop, Usage: chat.Usage{Input: 1000, Output: 20}}
	return reply, nil
})

func tracker(answer string) gyre.Hostable {
	type order struct {
		Order int `json:"order"`
	}
	track := func(context.Context, order) (string, error) { return "It left the depot.", nil }
	return must(agent.New[agent.State](agent.Config{
		Name: "tracker", Model: obedient, System: "Say: " + answer,
		Tools: tool.Set{tool.New("track", "Tracks.", track), tool.New("refund", "Pays.", track, tool.Approval[order]("", nil))},
	}, gyre.Record()))
}

func TestFromAWrongAnswerToAComparison(t *testing.T) {
	db := must(sqlite.Open(filepath.Join(t.TempDir(), "studio.db"), sqlite.SyncNormal()))
	t.Cleanup(func() { _ = db.Close() })
	s := serveOn(t, db, []gyre.Hostable{tracker("Never.")}, server.WithModels(obedient), server.WithPrices(chat.Prices{"": {Input: 3}}))
	p := s.openThread("tracker", s.seed("tracker", says("When does it come?")))
	p.steps("Input", "agent", "tools", "agent")

	p.click("Calls")
	p.list(".waterfall .title", "agent", "model", "tools", "track", "agent", "model")
	p.see(".totals", "3 calls", "2,000 → 40 tokens", "costs 0.006")
	p.snap("calls")
	p.eval(`all("button.row")[1].click()`)
	p.see("dialog", `{"order":7}`, "It left the depot.")
	p.snap("tool-call")
	// Another call is opened before the browser has told of the first one's closing.
	p.eval(`control("button", "Close").click(); all("button.row")[2].click()`)
	p.see("dialog [aria-label=Request]", "Say: Never.", "2 tools", "When does it come?", "It left the depot.")
	p.snap("request")
	p.click("Edit and try")
	p.fill("Instructions", "Say: On Monday.")
	p.click("Try it")
	p.see(`[aria-label="New reply"]`, "On Monday.")
	p.see(`[aria-label="Recorded reply"]`, "Never.")
	p.snap("try")
	p.press(kb.Escape)
	p.click("Timeline")
	p.steps("Input", "agent", "tools", "agent")

	p.click("Save as a case")
	p.holdsText("Expected tools", "track")
	p.fill("Name", "arrival")
	p.fill("Expected answer", "On Monday.")
	p.snap("case")
	p.click("Save case")
	p.see("dialog", "Saved.")
	p.clickOne("dialog a", "Evaluations")
	p.see(".saved", "1 saved case", "When does it come?", "Expected: On Monday.")
	p.snap("saved-cases")

	// The dataset that the page hands out is the one that is evaluated.
	p.eval(`URL.createObjectURL = (blob) => (blob.text().then((text) => (window.dataset = text)), "#");
		HTMLAnchorElement.prototype.click = () => {}`)
	p.click("Download the dataset")
	p.until(`window.dataset !== undefined`)
	cases := must(eval.Read(strings.NewReader(must(p.evaluate(`window.dataset`))), tracker("")))
	must(eval.Run(t.Context(), db, tracker("Never."), cases, eval.Config{Name: "before"}))
	must(eval.Run(t.Context(), db, tracker("On Monday."), cases, eval.Config{Name: "after"}))
	p.reload()
	p.see(".results", "exact 1.00", "tools 1.00")
	p.snap("evaluation")
	p.choose("Baseline", "before")
	p.see(".scores", "+1.00", "may be chance")
	p.see(".results", "Never.", "exact 0.00", "exact 1.00")
	p.snap("evaluations")
	p.clickOne(".results a", "before")
	p.see(".message", "Never.")
}

func TestAUserSeesWhatWaitsButNoCalls(t *testing.T) {
	asUser := server.Authenticate(func(*http.Request) (string, error) { return "ada", nil })
	s := serveWith(t, []gyre.Hostable{tracker("Done.")}, asUser)
	s.seed("tracker", says("Where is it?"))
	s.seed("tracker", says("I want a refund"))
	p := open(t, s.url)
	p.click("Waiting")
	p.count(".asking", 1)
	p.see(".asking", "I want a refund", `Approve refund {"order":7}`, "tracker")
	p.snap("waiting")
	p.eval(`all(".asking")[0].click()`)
	p.click("Approve")
	p.see(".message", "Done.")
	p.click("Calls")
	p.see(".inspector", "Calls are private")
	p.snap("private-calls")
	p.click("Waiting")
	p.see(".page", "Nothing waits")
	p.snap("nothing-waits")
}

func TestTheWorkspaceAtAnyStep(t *testing.T) {
	type project struct {
		Files workspace.Files `json:"files" gyre:"append"`
	}
	writes := func(w ...workspace.Write) gyre.NodeFunc[project] {
		return func(_ context.Context, s *project) (gyre.Update, error) { return gyre.Append(&s.Files, w...), nil }
	}
	s := serve(t, must(gyre.New[project]().
		AddNode("draft", writes(workspace.Write{Path: "notes/menu.md", Text: "Café: tea and cake"})).
		AddNode("revise", writes(
			workspace.Write{Path: "notes/menu.md", Text: "coffee", Part: &workspace.Part{Start: 7, End: 10}},
			workspace.Write{Path: "logo.bin", Base64: "//4="},
		)).
		AddEdge(gyre.Start, "draft").AddEdge("draft", "revise").Compile(gyre.WithName("project"))))
	p := s.openThread("project", s.seed("project", object{}))
	p.click("Files")
	p.list(".file-list .title", "logo.bin", "notes/menu.md")
	p.click("logo.bin")
	p.click("notes/menu.md")
	p.see(".file-list", "Café: coffee and cake", "Download 2 bytes")
	p.snap("files")
	p.click("Timeline")
	p.selectStep("draft")
	p.click("Files")
	p.list(".file-list .title", "notes/menu.md")
	p.click("notes/menu.md")
	p.see(".file-list", "Café: tea and cake")
}

func TestAReviewerAnswersWhatWaitsForTheirRole(t *testing.T) {
	type claim struct {
		Verdict string `json:"verdict"`
	}
	review := func(ctx context.Context, s *claim) (gyre.Update, error) {
		verdict, err := gyre.Interrupt[string](gyre.ForRole(ctx, "finance"), "Pay the claim?")
		return gyre.Set(&s.Verdict, verdict), err
	}
	var user atomic.Value
	user.Store("ada")
	s := serveWith(t,
		[]gyre.Hostable{tracker(""), must(gyre.New[claim]().AddNode("review", review).AddEdge(gyre.Start, "review").Compile(gyre.WithName("claims")))},
		server.Authenticate(func(*http.Request) (string, error) { return user.Load().(string), nil }),
		server.Roles(func(_ context.Context, identity string) (role server.Role, _ error) {
			if identity == "reviewer" {
				role = server.Role{Name: "finance", Over: server.Everyone, May: server.Answer}
			}
			return role, nil
		}))
	s.seed("claims", object{})
	user.Store("reviewer")
	p := open(t, s.url+"#graph=tracker&page=waiting")
	p.count(".asking", 1)
	p.see(`[aria-label="For your role"]`, "Pay the claim?", "ada · claims")
	p.eval(`all(".asking")[0].click()`)
	p.fill("Answer", "paid")
	p.click("Send answer")
	p.steps("Input", "review")
	p.click("Waiting")
	p.see(".page", "Nothing waits")
}
