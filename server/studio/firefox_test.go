package studio_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/testenv"
	"github.com/gyregraph/gyre/postgres"
)

// offline keeps Firefox from looking up any host, as it otherwise does for its own services.
const offline = `user_pref("network.dns.disabled", true);
user_pref("network.proxy.type", 0);
`

// A bidi is a session of WebDriver BiDi, the protocol that drives Firefox.
type bidi struct {
	t    *testing.T
	conn *websocket.Conn
	sent int
}

func (b *bidi) call(method string, params object, result any) error {
	ctx, cancel := context.WithTimeout(b.t.Context(), 2**patience)
	defer cancel()
	b.sent++
	if err := wsjson.Write(ctx, b.conn, object{"id": b.sent, "method": method, "params": params}); err != nil {
		return err
	}
	var reply struct {
		Error, Message string
		Result         json.RawMessage
	}
	if err := wsjson.Read(ctx, b.conn, &reply); err != nil {
		return err
	}
	if reply.Error != "" {
		return fmt.Errorf("%s: %s: %s", method, reply.Error, reply.Message)
	}
	return json.Unmarshal(reply.Result, result)
}

func startFirefox(t *testing.T) *bidi {
	program, profile := testenv.Firefox(t), t.TempDir()
	if err := os.WriteFile(filepath.Join(profile, "user.js"), []byte(offline), 0o600); err != nil {
		t.Fatal(err)
	}
	firefox := exec.CommandContext(t.Context(), program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0")
	firefox.Env = append(os.Environ(), "HOME="+profile)
	// An interrupt would not do: a shell's background job ignores that, and so do its children.
	firefox.Cancel = func() error { return firefox.Process.Signal(syscall.SIGTERM) }
	firefox.WaitDelay = 10 * time.Second
	log := must(firefox.StderrPipe())
	if err := firefox.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_, _ = io.Copy(io.Discard, log) // which ends once its helper processes have, too
		_ = firefox.Wait()
	})
	for lines := bufio.NewScanner(log); lines.Scan(); {
		address, found := strings.CutPrefix(lines.Text(), "WebDriver BiDi listening on ")
		if !found {
			continue
		}
		conn, _, err := websocket.Dial(t.Context(), address+"/session", nil)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.CloseNow() })
		return &bidi{t: t, conn: conn}
	}
	t.Fatal("Firefox ended before it listened")
	return nil
}

// openInFirefox returns a tab that can do all but use the keyboard and the mouse.
func openInFirefox(t *testing.T, address string) *tab {
	b := startFirefox(t)
	p := &tab{t: t}
	var page struct{ Context string }
	p.check(b.call("session.new", object{"capabilities": object{}}, new(any)))
	p.check(b.call("browsingContext.create", object{"type": "tab"}, &page))
	p.check(b.call("browsingContext.navigate", object{"context": page.Context, "url": address, "wait": "complete"}, new(any)))
	p.evaluate = func(script string) (string, error) {
		var reply struct {
			Result           struct{ Value string }
			ExceptionDetails *struct{ Text string }
		}
		err := b.call("script.evaluate", object{"expression": script, "target": object{"context": page.Context}, "awaitPromise": false}, &reply)
		if reply.ExceptionDetails != nil {
			err = fmt.Errorf("in the page: %s", reply.ExceptionDetails.Text)
		}
		return reply.Result.Value, err
	}
	return p
}

func TestInFirefox(t *testing.T) {
	g := make(gate)
	tour(openInFirefox(t, serve(t, support(g), writer(nil)).url), g)
}

func TestOnPostgres(t *testing.T) {
	db := must(postgres.Open(t.Context(), testenv.Postgres(t)))
	t.Cleanup(func() { _ = db.Close() })
	g := make(gate)
	tour(open(t, serveOn(t, db, []gyre.Hostable{support(g), writer(nil)}).url), g)
}

// tour goes once through all that depends on the browser or the database.
func tour(p *tab, g gate) {
	p.say("Look for 1042, slowly")
	p.see(".reasoning", "I should check the order first.")
	close(g)
	p.click("Edit")
	p.fill("Arguments", `{"order": 1042, "amount": 20}`)
	p.reload()
	p.click("Run with these arguments")
	p.see(".call", "Refunded $20")

	p.choose("Graph", "writer")
	p.fill("words", "9007199254740993")
	p.run("tides")
	p.steps("Input", "plan", "research", "polish", "publish")
	p.see(".values", "words 9007199254740993")
	p.click("Open research")
	p.node("research:rank", "done")
	p.legible()
	p.selectStep("research")
	p.click("Inside research")
	p.list(".inner", "search", "rank")
	p.click("Edit state")
	p.click("Edit topic")
	p.fill("Value of topic", `"winds"`)
	p.click("Save as a branch")
	p.click("Continue")
	p.see(".values", "publish:winds")
	p.fill("Search threads", "winter")
	p.see(".threads", "No threads match")
	p.fill("Search threads", "tides")
	p.count(".threads li", 1)
}
