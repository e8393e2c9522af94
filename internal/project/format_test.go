package project

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/middleware"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/testenv"
	"github.com/gyregraph/gyre/internal/threadlog"
	"github.com/gyregraph/gyre/postgres"
	"github.com/gyregraph/gyre/record"
	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/sqlite"
	"github.com/gyregraph/gyre/store"
)

var writeFormat = flag.String("write-format", "", "a new folder of testdata to write stored databases to, such as format2")

type database interface {
	server.Database
	io.Closer
}

// TestStoredFormats opens and continues the databases that each release wrote.
func TestStoredFormats(t *testing.T) {
	folders := must(filepath.Glob("testdata/format*"))
	if newest := filepath.Join("testdata", fmt.Sprint("format", threadlog.Format)); !slices.Contains(folders, newest) {
		t.Errorf("%s is missing: see docs/format.md", newest)
	}
	for _, folder := range folders {
		t.Run(filepath.Base(folder)+"/sqlite", func(t *testing.T) {
			newShop(t, must(sqlite.Open(copyOf(t, filepath.Join(folder, "gyre.sqlite"))))).resume()
		})
		t.Run(filepath.Base(folder)+"/export", func(t *testing.T) {
			s := newShop(t, must(sqlite.Open(filepath.Join(t.TempDir(), "gyre.db"))))
			thread := s.orders.Thread("imported")
			succeed(t, thread.Import(t.Context(), bytes.NewReader(must(os.ReadFile(filepath.Join(folder, "paused.jsonl"))))))
			s.equal(answer(s, thread, "+bo").Log, "[take:tea pack:tea check:tea sign:tea+bo ship:tea]")
			s.only("ship", "sign")
		})
		t.Run(filepath.Base(folder)+"/postgres", func(t *testing.T) {
			newShop(t, must(postgres.Open(t.Context(), restored(t, folder)))).resume()
		})
		if filepath.Base(folder) == "format1" {
			continue
		}
		t.Run(filepath.Base(folder)+"/encrypted", func(t *testing.T) {
			file := copyOf(t, filepath.Join(folder, "encrypted.sqlite"))
			newShop(t, must(sqlite.Open(file, sqlite.Key(fixtureKey)))).resume()
		})
	}
}

var fixtureKey = []byte("not a secret: it is for fixtures")

func copyOf(t *testing.T, file string) string {
	copied := filepath.Join(t.TempDir(), "gyre.db")
	succeed(t, os.WriteFile(copied, must(os.ReadFile(file)), 0o600))
	return copied
}

// restored returns the URL of a new database that holds a folder's dump.
func restored(t *testing.T, folder string) string {
	url := testenv.Postgres(t)
	conn := must(pgx.Connect(t.Context(), url))
	_, err := conn.Exec(t.Context(), string(must(os.ReadFile(filepath.Join(folder, "postgres.sql")))))
	succeed(t, errors.Join(err, conn.Close(t.Context())))
	return url
}

// TestWriteFormat writes under synctest's clock, in the year 2000, so that what
// was due soon is overdue for every reader, and what was due in 99 years is not.
func TestWriteFormat(t *testing.T) {
	if *writeFormat == "" {
		t.Skip("it needs -write-format")
	}
	url, pgDump, folder := testenv.Postgres(t), testenv.Program(t, "pg_dump"), filepath.Join("testdata", *writeFormat)
	succeed(t, os.Mkdir(folder, 0o750)) // a release's files are never written again
	encrypted := filepath.Join(folder, "encrypted.sqlite")
	earlierKey := bytes.ToUpper(fixtureKey)
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t, must(sqlite.Open(filepath.Join(folder, "gyre.sqlite"))))
		s.fill()
		var export bytes.Buffer
		succeed(t, s.orders.Thread("paused").Export(t.Context(), &export))
		succeed(t, os.WriteFile(filepath.Join(folder, "paused.jsonl"), export.Bytes(), 0o600))
		newShop(t, must(postgres.Open(t.Context(), url))).fill()
		newShop(t, must(sqlite.Open(encrypted, sqlite.Key(earlierKey)))).fill()
	})
	// A database whose key has changed holds more than one key for hashes.
	succeed(t, must(sqlite.Open(encrypted, sqlite.Key(fixtureKey), sqlite.Reencrypt(earlierKey, nil))).Close())
	dump := must(exec.CommandContext(t.Context(), pgDump, "--inserts", "--no-owner", "--no-privileges", url).Output())
	local := regexp.MustCompile(`(?m)^(--.*|\\.*|SET .*|)\n`) // what is particular to psql or to one version
	succeed(t, os.WriteFile(filepath.Join(folder, "postgres.sql"), local.ReplaceAll(dump, nil), 0o600))
}

const (
	finishedThread = "/threads/00000000-0000-4000-8000-000000000001"
	pausedThread   = "/threads/00000000-0000-4000-8000-000000000002"
	queuedThread   = "/threads/00000000-0000-4000-8000-000000000003"
	assistant      = "00000000-0000-4000-8000-000000000004"
)

// largeItem is stored compressed, from format 2 on.
var largeItem = strings.Repeat("a crate of tea, ", 1000)

func (s *shop) fill() {
	ctx := s.Context()
	buy := func(item string) func(*order) gyre.Update {
		return func(o *order) gyre.Update { return gyre.Set(&o.Item, item) }
	}
	for thread, item := range map[string]string{"paused": "tea", "overdue": "milk", "forked": "tea", "pruned": "tea"} {
		s.pauses(s.orders.Thread(thread).Invoke(ctx, buy(item)))
	}
	forked, pruned := s.orders.Thread("forked"), s.orders.Thread("pruned")
	answer(s, forked, "+ada")
	for snapshot, err := range forked.History(ctx) {
		if succeed(s.T, err); slices.Contains(snapshot.Next, "pack") {
			must(forked.At(snapshot.ID).EditAs(ctx, "take", buy("jam")))
			break
		}
	}
	answer(s, pruned, "+ada")
	s.pauses(pruned.Invoke(ctx, buy("jam")))
	succeed(s.T, pruned.Prune(ctx, 1))

	quotes := s.quotes.Thread("tasks")
	s.pauses(quotes.Invoke(ctx, s.quotes.Input([]string{"tea"})))
	answer(s, quotes, true)
	s.pauses(quotes.Invoke(ctx, s.quotes.Input([]string{"scone", "milk", "milk"})))
	large := s.orders.Thread("large")
	s.pauses(large.Invoke(ctx, buy(largeItem)))
	answer(s, large, "+ada")
	mailed := s.orders.Thread("mailed")
	succeed(s.T, s.post(mailed, "used"))
	s.pauses(mailed.Invoke(ctx, buy("tea")))
	succeed(s.T, s.post(mailed, "waiting"))
	succeed(s.T, mailed.Answer(ctx, must(mailed.State(ctx)).Questions[0].ID, "+cy"))
	s.pauses(s.desk.Thread("agent").Invoke(ctx, agent.Say[agent.State]("Grüße 🙂", chat.Image("image/png", []byte("png")))))

	items := s.db.Store(store.WithEmbedder(lengths{}))
	succeed(s.T, items.Put(ctx, []string{"people", "ada"}, "drink", map[string]any{"name": "tea", "cups": 3}))
	succeed(s.T, items.Put(ctx, []string{"people", "ada"}, "lasting", "a much longer text than the other item has in all", store.TTL(distant)))
	succeed(s.T, items.Put(ctx, []string{"people", "bo"}, "expired", 1, store.TTL(time.Hour)))

	srv := s.serve()
	srv.want("POST /assistants", `{"assistant_id": "`+assistant+`", "graph_id": "orders", "name": "first"}`)
	srv.want("PATCH /assistants/"+assistant, `{"name": "second"}`)
	srv.want("POST /runs/crons", `{"assistant_id": "orders", "input": {}, "schedule": "0 9 * * 1", "enabled": false}`)
	for _, thread := range []string{finishedThread, pausedThread, queuedThread} {
		srv.want("POST /threads", `{"thread_id": "`+filepath.Base(thread)+`", "metadata": {"desk": "`+thread[len(thread)-1:]+`"}}`)
	}
	const run = `{"assistant_id": "` + assistant + `", "input": {"item": "tea"}, "stream_mode": ["updates", "values"]}`
	srv.want("POST "+finishedThread+"/runs/wait", run)
	srv.want("POST "+finishedThread+"/runs/wait", `{"assistant_id": "orders", "command": {"resume": "+ada"}, "stream_mode": ["updates", "values"]}`)
	srv.want("POST "+pausedThread+"/runs/wait", run)
	succeed(s.T, srv.Shutdown(ctx))
	srv = s.serve(server.APIOnly())
	srv.want("POST "+queuedThread+"/runs", run)
	succeed(s.T, srv.Shutdown(ctx))
}

// post adds a note to an order's log, unless it has had the same one.
func (s *shop) post(thread *gyre.Thread[order], note string) error {
	return thread.Post(s.Context(), func(o *order) gyre.Update { return gyre.Append(&o.Log, note) }, gyre.IdempotencyKey(note))
}

func (s *shop) resume() {
	ctx := s.Context()
	shipped := func(item, signer string) string {
		return fmt.Sprintf("take:%[1]s pack:%[1]s check:%[1]s sign:%[1]s%s ship:%[1]s", item, signer)
	}
	const seen = "map[check:7 pack:7 ship:7 sign:7 take:7] 7}"
	s.equal(answer(s, s.orders.Thread("paused"), "+bo"), "{tea ["+shipped("tea", "+bo")+"] 5 "+seen)
	s.only("ship", "sign")
	s.equal(must(s.orders.Thread("overdue").Invoke(ctx, nil)), "{milk ["+shipped("milk", "nobody")+"] 5 "+seen)
	s.only("ship", "sign")

	pruned := s.orders.Thread("pruned")
	s.equal(history(pruned), "[jam:6]")
	s.equal(answer(s, pruned, "+bo"), "{jam ["+shipped("tea", "+ada")+" "+shipped("jam", "+bo")+"] 10 "+seen)
	s.only("ship", "sign")

	forked := s.orders.Thread("forked")
	s.equal(history(forked), "[jam:1 tea:5 tea:4 tea:1 tea:0 :0]")
	s.pauses(forked.Invoke(ctx, nil))
	s.equal(answer(s, forked, "+bo").Log, "[take:tea pack:jam check:jam sign:jam+bo ship:jam]")
	s.only("check", "pack", "ship", "sign")

	if large := must(s.orders.Thread("large").State(ctx)); !strings.Contains(s.Name(), "format1") {
		s.equal(large.State.Log, "["+shipped(largeItem, "+ada")+"]")
	}

	if mailed := s.orders.Thread("mailed"); !strings.Contains(s.Name(), "format1") {
		succeed(s.T, errors.Join(s.post(mailed, "used"), s.post(mailed, "waiting")))
		s.equal(must(mailed.Invoke(ctx, nil)).Log, "[used take:tea pack:tea check:tea sign:tea+cy waiting ship:tea]")
		s.only("ship", "sign")
	}

	s.equal(answer(s, s.quotes.Thread("tasks"), true), "[3] [5 4 4]")
	s.only()

	var texts []string
	messages := answer(s, s.desk.Thread("agent"), middleware.Approval{Decision: middleware.Approved}).Messages
	for _, m := range messages {
		texts = append(texts, m.ToolCallID+m.Text())
	}
	s.equal(append(texts, messages[0].Content()[1].Base64), "[Grüße 🙂 Wait. 1look 2refund Done. cG5n]")
	s.only("model", "refund")
	calls := must(record.Read(ctx, s.db, "agent"))
	s.equal(len(must(calls[len(calls)-1].Model.Request()).Messages), "4")
	if !strings.Contains(s.Name(), "format1") {
		s.equal([]string{calls[0].Model.Reply.Text(), calls[1].Tool.Result.Text}, "[Wait. look]")
	}

	found := func(query store.Query) (keys []string) {
		for _, item := range must(s.db.Store(store.WithEmbedder(lengths{})).Search(ctx, query)) {
			keys = append(keys, item.Key)
		}
		return keys
	}
	s.equal(found(store.Query{Prefix: []string{"people"}, Text: "short"}), "[drink lasting]")
	s.equal(found(store.Query{Text: strings.Repeat("long", 20)}), "[lasting drink]")
	s.equal(found(store.Query{Filter: store.Filter{"cups": 3}}), "[drink]")

	srv := s.serve()
	defer func() { succeed(s.T, srv.Shutdown(ctx)) }()
	srv.want("POST /assistants/"+assistant+"/versions", "", `"first"`, `"second"`)
	srv.want("POST /runs/crons/search", "", `"0 9 * * 1"`, `"enabled":false`)
	srv.want("POST /threads/search", `{"metadata": {"desk": "2"}, "status": "interrupted"}`, filepath.Base(pausedThread))
	srv.want("POST /threads/search", `{"values": {"steps": 5}}`, filepath.Base(finishedThread))
	runOf := func(thread string) string {
		return thread + "/runs/" + regexp.MustCompile(`"run_id":"(.+?)"`).FindStringSubmatch(srv.want("GET "+thread+"/runs", ""))[1]
	}
	srv.want("GET "+runOf(finishedThread), "", `"status":"success"`)
	srv.want("GET "+runOf(finishedThread)+"/stream?stream_mode=updates,values", "", `{"ship":{`, `"steps":5`)
	srv.want("GET "+runOf(queuedThread)+"/join", "", "__interrupt__")
	s.only("check", "pack", "take")
	for _, thread := range []string{pausedThread, queuedThread} {
		srv.want("POST "+thread+"/runs/wait", `{"assistant_id": "orders", "command": {"resume": "+bo"}}`, `"sign:tea+bo"`, `"steps":5`)
		s.only("ship", "sign")
	}
}
