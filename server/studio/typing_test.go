package studio_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/server"
)

func TestTypedTextIsKept(t *testing.T) {
	s := serve(t, support(nil))
	p := s.openThread("support", s.seed("support", says("one")))
	p.fill("Message", "half a thought")
	p.click("Form")
	p.fill("Messages", "[1")
	p.click("Chat")
	p.holdsText("Message", "half a thought")

	p.click("State")
	p.click("Edit messages")
	p.fill("Value of messages", "[2")
	p.click("Timeline")
	p.click("State")
	p.holdsText("Value of messages", "[2")
	p.reload()
	p.holdsText("Value of messages", "[2")
	p.click("Form")
	p.holdsText("Messages", "[1")
	p.click("Chat")

	p.click("Send")
	p.see(".message", "Noted: half a thought")
	p.reload()
	p.holdsText("Message", "")
}

func TestUsersOfOneTab(t *testing.T) {
	var revoked atomic.Value
	revoked.Store("")
	byKey := func(r *http.Request) (string, error) {
		key := r.Header.Get("X-Api-Key")
		if user, _, ok := strings.Cut(key, "-"); ok && key != revoked.Load() {
			return user, nil
		}
		return "", errors.New("no such key")
	}
	p := open(t, serveWith(t, []gyre.Hostable{writer(nil)}, server.Authenticate(byKey)).url)
	connect := func(key string) {
		p.fill("API key", key)
		p.click("Connect")
	}
	connect("zoë-ключ")
	p.fill("topic", "tides")
	revoked.Store("zoë-ключ")
	p.see(".alert", "refused that key")
	connect("zoë-new")
	p.holdsText("topic", "tides")
	revoked.Store("zoë-new")
	connect("eve-key")
	p.holdsText("topic", "")
	p.until(`!JSON.stringify(sessionStorage).includes("tides")`)
	p.fill("topic", "tides")

	p.click("Run settings")
	p.fill("Settings", `{"tone": "secret"}`)
	p.snap("settings")
	p.click("Run")
	p.see(".values", "plan:tides secret")
	p.click("New thread")
	p.fill("topic", "secret plans")
	p.click("Forget the key")
	connect("bob-key")
	p.holdsText("topic", "")
	p.until(`!JSON.stringify(sessionStorage).includes("secret")`)

	// Ctrl+Enter runs from any kind of field.
	p.fill("words", "7")
	p.do(chromedp.KeyEvent(kb.Enter, chromedp.KeyModifiers(chromedp.ModifierCtrl)))
	p.see(".values", "words 7", "0 plan: 1 rank:")
	p.count(".threads li", 1)
}

func TestAStaleEditIsRefused(t *testing.T) {
	s := serve(t, writer(nil))
	id := s.seed("writer", object{"topic": "tides"})
	p := s.openThread("writer", id)
	p.click("State")
	p.click("Edit topic")
	p.fill("Value of topic", `"mine"`)
	s.post("threads/"+id+"/state", object{"values": object{"topic": "theirs"}})
	p.see(".values", "topic theirs")
	p.click("Save")
	p.see(".state .alert", "not saved")
	p.see(".newer", "theirs")
	p.snap("stale-edit")
	p.click("Save")
	p.see(".values", "topic mine")
}

func TestALostReplyStartsNothingTwice(t *testing.T) {
	p := open(t, serve(t, support(nil)).url)
	p.eval(`const send = fetch, lost = new Set();
		window.fetch = async (path, init) => {
			const response = await send(path, init), end = path.split("/").at(-1);
			if (["threads", "runs"].includes(end) && !lost.has(end)) throw (lost.add(end), new TypeError("lost"));
			return response;
		};
		window.lost = lost`)
	p.fill("Message", "once")
	for losses := range 2 {
		p.click("Send")
		p.until(`lost.size === %s`, losses+1)
		p.see(".composer .alert", "Can't reach the server")
	}
	p.click("Send")
	p.steps("Input", "agent")
	p.list(".message", "once", "Noted: once")
	p.count(".threads li", 1)
}

func TestAttachingFiles(t *testing.T) {
	model := chattest.Func(func(_ context.Context, req chat.Request) (chat.Message, error) {
		var seen []string
		for _, block := range req.Messages.Last().Content() {
			seen = append(seen, block.Text+block.Filename, block.MIMEType, block.Base64)
		}
		return chat.Assistant(strings.Join(seen, " ")), nil
	})
	p := open(t, serve(t, must(agent.New[agent.State](agent.Config{Model: model}))).url)
	p.fill("Message", "Read this")
	p.eval(`const picked = new DataTransfer(), picker = document.querySelector("[type=file]");
		picked.items.add(new File(["a,b"], "prices.csv", { type: "application/vnd.ms-excel" }));
		picked.items.add(new File([], "empty.txt"));
		picker.files = picked.files;
		picker.dispatchEvent(new Event("change"))`)
	p.click("Send")
	p.see(".composer .alert", "empty.txt is empty")
	p.snap("attachments")
	p.click("Remove empty.txt")
	p.click("Send")
	p.see("[data-type=human]", "Read this", "prices.csv")
	p.see("[data-type=ai]", "Read this prices.csv text/csv YSxi")
	p.count(".files", 0)
}

func TestALargeAttachmentIsFetchedOnceAndSentBackWhole(t *testing.T) {
	content := strings.Repeat("QUJD", 10_000)
	model := chattest.Func(func(_ context.Context, req chat.Request) (chat.Message, error) {
		whole := req.Messages[0].Content()[0].Base64 == content
		return chat.Assistant(fmt.Sprint(len(req.Messages), " messages, whole: ", whole)), nil
	})
	s := serve(t, must(agent.New[agent.State](agent.Config{Name: "reader", Model: model})))
	block := object{"type": "image", "mime_type": "image/png", "base64": content}
	p := s.openThread("reader", s.seed("reader", object{"messages": []object{{"role": "user", "content": []object{block}}}}))
	p.until(`all(".message img")[0].src.endsWith(%s)`, content)
	p.click("State")
	p.click("Edit messages")
	p.click("Save")
	p.count("[name=value]", 0)
	p.say("Again")
	p.see(".message", "3 messages, whole: true")
	p.until(`all(".message img")[0].src.endsWith(%s) && all(".outcome").length === 0`, content)
	const fetched = `performance.getEntriesByType("resource").filter((e) => e.name.includes("/threads/"))`
	p.until(fetched + `.filter((e) => e.decodedBodySize >= 30000).map((e) => e.name.includes("/attachments/")).join() === "true"`)
}
