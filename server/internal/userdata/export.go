package userdata

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"slices"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/engine"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/threadlog"
	"github.com/gyregraph/gyre/server/internal/events"
	"github.com/gyregraph/gyre/server/internal/rawjson"
	"github.com/gyregraph/gyre/store"
)

// A line is one thing that is kept of a user. Its kind says which other members it has.
type line struct {
	Kind      string    `json:"kind"`
	ID        string    `json:"id,omitzero"`
	Thread    string    `json:"thread_id,omitzero"`
	Run       string    `json:"run_id,omitzero"`
	Graph     string    `json:"graph,omitzero"`
	Version   int       `json:"version,omitzero"`
	Namespace []string  `json:"namespace,omitempty"`
	Created   time.Time `json:"created_at,omitzero"`
	// Data is the thing itself, as it is stored.
	Data    any             `json:"data,omitzero"`
	Outcome json.RawMessage `json:"outcome,omitzero"`
}

// An export writes lines, and keeps the first error.
type export struct {
	User
	out *bufio.Writer
	err error
}

// Export writes all the user's data as lines of JSON. The last has the kind "end".
func (u User) Export(ctx context.Context, w io.Writer) error {
	e := &export{User: u, out: bufio.NewWriter(w)}
	e.write(line{Kind: "user", ID: u.Identity, Version: threadlog.Format})
	for _, part := range []func(context.Context) error{e.threads, e.assistants, e.crons, e.webhooks, e.items} {
		if err := part(ctx); err != nil {
			return err
		}
	}
	e.write(line{Kind: "end"})
	if e.err != nil {
		return e.err
	}
	return e.out.Flush()
}

func (e *export) write(l line) {
	if e.err != nil {
		return
	}
	data, err := codec.Marshal(l)
	if err == nil {
		_, err = e.out.Write(append(data, '\n'))
	}
	e.err = err
}

// stored returns JSON from the ledger, which has an empty value for none.
func stored(data []byte) json.RawMessage {
	if len(data) == 0 {
		return nil
	}
	return data
}

func (e *export) threads(ctx context.Context) error {
	ids, err := e.Ledger.ThreadsOf(ctx, e.Identity)
	if err != nil {
		return err
	}
	slices.Sort(ids)
	for _, id := range ids {
		if err := e.thread(ctx, id); err != nil {
			return err
		}
	}
	return nil
}

func (e *export) thread(ctx context.Context, id string) error {
	// The owner is checked after the records are read, since an id may be taken again.
	var records bytes.Buffer
	if err := e.records(ctx, id, &records); err != nil {
		return err
	}
	t, err := e.Ledger.Thread(ctx, id)
	if errors.Is(err, ledger.ErrNotFound) || err == nil && t.Owner != e.Identity {
		return nil
	}
	if err != nil {
		return err
	}
	data := map[string]json.RawMessage{"metadata": stored(t.Metadata), "settings": stored(t.Sequel)}
	e.write(line{Kind: "thread", Thread: id, Graph: t.Graph, Created: t.Created, Data: data})
	for record := range bytes.Lines(records.Bytes()) {
		e.write(line{Kind: "record", Thread: id, Data: json.RawMessage(bytes.TrimSpace(record))})
	}
	if err := e.runs(ctx, id); err != nil {
		return err
	}
	log := events.NewLog(e.Ledger, e.Ledger.Inbox(), func(string) *engine.Program { return nil }, nil)
	_, err = log.Skim(ctx, ledger.BatchFilter{Owner: e.Identity, Thread: id}, func(entry *events.Entry) {
		e.write(line{Kind: "event", Thread: id, Run: entry.Run, Data: withWholeData(*entry)})
	})
	return errors.Join(err, e.err)
}

// records writes a thread's export or, if it has had no run, the items in its inbox.
func (e *export) records(ctx context.Context, id string, w *bytes.Buffer) error {
	err := threadlog.Export(ctx, e.Ledger.Inbox(), id, w)
	if !errors.Is(err, checkpoint.ErrNotFound) {
		return err
	}
	items, err := e.Ledger.Inbox().Items(ctx, id)
	for _, item := range items {
		w.Write(item.Data)
		w.WriteByte('\n')
	}
	return err
}

// withWholeData gives an entry's data as text if parts of it are kept in the thread's records.
func withWholeData(entry events.Entry) events.Entry {
	if len(entry.Data) > 0 && !json.Valid(entry.Data) {
		entry.Data = rawjson.Quote(string(entry.Data))
	}
	return entry
}

func (e *export) runs(ctx context.Context, thread string) error {
	const pageSize = 100
	for offset := 0; ; offset += pageSize {
		filter := ledger.RunFilter{Owner: e.Identity, Thread: thread}
		runs, err := e.Ledger.SearchRuns(ctx, filter, ledger.Page{Limit: pageSize, Offset: offset})
		for _, run := range runs {
			e.write(line{
				Kind:    "run",
				Thread:  thread,
				Run:     run.ID,
				Graph:   run.Graph,
				Created: run.Created,
				Data:    stored(run.Request),
				Outcome: stored(run.Outcome),
			})
		}
		if err != nil || len(runs) < pageSize {
			return err
		}
	}
}

func (e *export) assistants(ctx context.Context) error {
	assistants, err := e.Ledger.Assistants(ctx, e.Identity)
	if err != nil {
		return err
	}
	for _, assistant := range assistants {
		versions, err := e.Ledger.Versions(ctx, assistant.ID)
		if err != nil {
			return err
		}
		for _, v := range versions {
			e.write(line{Kind: "assistant", ID: v.ID, Version: v.Version, Created: v.Saved, Data: stored(v.Data)})
		}
	}
	return nil
}

func (e *export) crons(ctx context.Context) error {
	crons, err := e.Ledger.Crons(ctx, e.Identity)
	for _, c := range crons {
		e.write(line{Kind: "cron", ID: c.ID, Thread: c.Thread, Created: c.Created, Data: stored(c.Data)})
	}
	return err
}

func (e *export) webhooks(ctx context.Context) error {
	webhooks, err := e.Ledger.WebhooksOf(ctx, e.Identity)
	for _, w := range webhooks {
		e.write(line{Kind: "webhook", Run: w.Run, Data: stored(w.Body)})
	}
	return err
}

// items reads them all in one search, as pages could shift under it.
func (e *export) items(ctx context.Context) error {
	items, err := e.Store.Search(ctx, store.Query{Limit: math.MaxInt32 / 2})
	for _, item := range items {
		e.write(line{Kind: "item", ID: item.Key, Namespace: item.Namespace, Created: item.Created, Data: item.Value})
	}
	return err
}
