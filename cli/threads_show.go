package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/threadlog"
)

func (p Program) showCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "show ID",
		Short:   "Print a thread's state, and what it waits for, as JSON",
		Example: "  $0 threads show ID\n  $0 threads show ID --at CHECKPOINT | jq .state",
		Args:    cobra.ExactArgs(1),
	}
	at := cmd.Flags().String("at", "", "show an earlier `CHECKPOINT` from the history")
	cmd.Flags().Bool("json", true, "print JSON, as this command always does")
	_ = cmd.Flags().MarkHidden("json")
	return p.onThreads(cmd, func(cmd *cobra.Command, db database, args []string) error {
		head, err := loadCheckpoint(cmd.Context(), db, args[0], "")
		if err != nil {
			return err
		}
		shown := head
		if *at != "" {
			if shown, err = loadCheckpoint(cmd.Context(), db, args[0], *at); err != nil {
				return err
			}
		}
		view := viewOf(args[0], shown, privateIn(head, shown))
		if shown == head {
			if view.waits, err = db.waitsIn(cmd.Context(), args[0], head); err != nil {
				return err
			}
		}
		listed, err := db.List(cmd.Context(), checkpoint.Query{Prefix: args[0], Limit: 1})
		if err != nil {
			return err
		}
		if len(listed) > 0 && shown == head {
			view.Status = listed[0].Status
		}
		return printJSON(cmd.OutOrStdout(), view, true)
	})
}

func (p Program) historyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "history ID",
		Short:   "List a thread's checkpoints, the newest first",
		Example: "  $0 threads history ID --limit 10",
		Args:    cobra.ExactArgs(1),
	}
	table := newTableFlags(cmd)
	return p.onThreads(cmd, func(cmd *cobra.Command, db database, args []string) error {
		head, err := loadCheckpoint(cmd.Context(), db, args[0], "")
		if err != nil {
			return err
		}
		rows := func(yield func(checkpointRow, error) bool) {
			for loaded, err := range threadlog.History(cmd.Context(), db.Saver, args[0], "") {
				if err != nil {
					yield(checkpointRow{}, err)
					return
				}
				if !yield(rowOf(loaded, privateIn(head, loaded)), nil) {
					return
				}
			}
		}
		return printRows(cmd.OutOrStdout(), table, rows, "STEP", "CHECKPOINT", "TIME", "SOURCE", "RAN", "NEXT")
	})
}

// loadCheckpoint is [threadlog.Load] for a thread that must exist.
func loadCheckpoint(ctx context.Context, db database, thread, id string) (*threadlog.Loaded, error) {
	loaded, err := threadlog.Load(ctx, db.Saver, thread, id)
	if err == nil && loaded.Graph == nil {
		err = fmt.Errorf("thread %q: %w", thread, checkpoint.ErrNotFound)
	}
	return loaded, err
}

// privateIn also hides, in an old checkpoint, the fields that became private later.
func privateIn(head, shown *threadlog.Loaded) func(field string) bool {
	return func(field string) bool {
		return slices.Contains(head.Graph.Private, field) || slices.Contains(shown.Graph.Private, field)
	}
}

type checkpointRow struct {
	Checkpoint threadlog.ID      `json:"checkpoint"`
	Parent     threadlog.ID      `json:"parent,omitzero"`
	Step       int               `json:"step"`
	Time       time.Time         `json:"time"`
	Source     checkpoint.Source `json:"source"`
	Run        string            `json:"run,omitzero"`
	Ran        []string          `json:"ran,omitempty"`
	Next       []task            `json:"next,omitempty"`
}

// A task is one of the step that follows a checkpoint.
type task struct {
	Node   string            `json:"node"`
	Done   bool              `json:"done,omitzero"`
	Writes []threadlog.Write `json:"writes,omitempty"` // which the checkpoint's state does not have yet
	Error  string            `json:"error,omitzero"`
}

func rowOf(loaded *threadlog.Loaded, private func(string) bool) checkpointRow {
	c := loaded.Graph.Checkpoint
	row := checkpointRow{c.ID, c.Parent, c.Step, c.Time().UTC(), c.Source, loaded.Graph.Run, c.Ran, nil}
	for i, next := range c.Next {
		t := task{Node: next.Node}
		switch progress := loaded.Find(c.Key(i)); {
		case progress == nil:
		case progress.Result != nil:
			t.Done = true
			t.Writes = slices.DeleteFunc(slices.Clone(progress.Result.Writes), func(w threadlog.Write) bool { return private(w.Field) })
		case progress.Failure != nil:
			t.Error = progress.Failure.Error
		}
		row.Next = append(row.Next, t)
	}
	return row
}

func (c checkpointRow) cells() []string {
	var next []string
	for _, t := range c.Next {
		if t.Error != "" {
			t.Node += " (failed)"
		}
		next = append(next, t.Node)
	}
	return []string{strconv.Itoa(c.Step), c.Checkpoint.String(), localTime(c.Time), string(c.Source),
		brief(strings.Join(c.Ran, ", ")), brief(strings.Join(next, ", "))}
}

type threadView struct {
	Thread string            `json:"thread"`
	Status checkpoint.Status `json:"status,omitzero"` // as the last run left it
	checkpointRow
	Due time.Time `json:"due,omitzero"`
	waits
	State map[string]json.RawMessage `json:"state"`
}

func viewOf(thread string, loaded *threadlog.Loaded, private func(string) bool) threadView {
	view := threadView{Thread: thread, checkpointRow: rowOf(loaded, private), Due: loaded.Summary().Due, State: loaded.Graph.Values()}
	maps.DeleteFunc(view.State, func(field string, _ json.RawMessage) bool { return private(field) })
	view.waits = waitsAt(loaded, nil)
	return view
}

// waits is what a thread waits for, and what waits for it.
type waits struct {
	Questions []gyre.Question   `json:"questions,omitempty"`
	Signals   []gyre.SignalWait `json:"signals,omitempty"`
	Inbox     []inboxItem       `json:"inbox,omitempty"`
}

// An inboxItem has no value, since a post may write private fields.
type inboxItem struct {
	Kind threadlog.ItemKind `json:"kind"`
	Name string             `json:"name,omitzero"`
	By   string             `json:"by,omitzero"`
	Sent time.Time          `json:"sent"`
}

// waitsIn returns the waits of a thread at its head.
func (db database) waitsIn(ctx context.Context, thread string, head *threadlog.Loaded) (waits, error) {
	items, err := threadlog.Items(ctx, db.Saver, thread)
	return waitsAt(head, items), err
}

// waitsAt leaves out sleeps, and the questions that one of the items answers.
func waitsAt(loaded *threadlog.Loaded, items []threadlog.Item) (w waits) {
	answered := map[string]bool{}
	for _, item := range items {
		answered[item.Key] = true
		w.Inbox = append(w.Inbox, inboxItem{Kind: item.Kind, Name: item.Name, By: item.By, Sent: item.Sent.UTC()})
	}
	for _, q := range loaded.Pending() {
		switch {
		case q.Signal != "":
			w.Signals = append(w.Signals, gyre.SignalWait{Name: q.Signal, Path: q.Task, Deadline: q.Deadline})
		case q.Answerable() && !answered[q.Key()]:
			shown := gyre.Question{ID: q.ID, Path: q.Task, Value: q.Value, Schema: q.Schema, Deadline: q.Deadline, Role: q.Role}
			w.Questions = append(w.Questions, shown)
		}
	}
	return w
}
