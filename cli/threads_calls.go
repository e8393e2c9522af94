package cli

import (
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/calls"
	"github.com/gyregraph/gyre/record"
)

func (p Program) callsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "calls ID [CALL]",
		Short: "List a thread's recorded calls, or print one with its exact request",
		Long: `List the model and tool calls of a thread, or print one as JSON with its exact
request and reply. A graph keeps them if it has the option gyre.Record.`,
		Example: "  $0 threads calls ID\n  $0 threads calls ID 7",
		Args:    cobra.RangeArgs(1, 2),
	}
	flags := newTableFlags(cmd)
	return p.onThreads(cmd, func(cmd *cobra.Command, db database, args []string) error {
		all, err := record.Read(cmd.Context(), db.Saver, args[0])
		switch {
		case err != nil:
			return err
		case len(all) == 0:
			return fmt.Errorf("thread %q has no recorded calls: compile its graph with gyre.Record()", args[0])
		case len(args) == 2:
			return printCall(cmd.OutOrStdout(), all, args[1])
		}
		return printRows(cmd.OutOrStdout(), flags, rowsOf(all, newCallRow), "CALL", "PATH", "MODEL", "TOOK", "TOKENS", "ERROR")
	})
}

// A callRow is a recorded call. It has a request and a reply only if it is printed alone.
type callRow struct {
	ID      int64         `json:"id"`
	Path    string        `json:"path"`
	Model   string        `json:"model,omitzero"`
	Tool    string        `json:"tool,omitzero"`
	Start   time.Time     `json:"start"`
	Took    time.Duration `json:"took_ns"`
	Usage   chat.Usage    `json:"usage,omitzero"`
	Error   string        `json:"error,omitzero"`
	Request any           `json:"request,omitzero"`
	Reply   any           `json:"reply,omitzero"`
}

func newCallRow(call record.Call) callRow {
	row := callRow{ID: call.ID, Path: call.Path, Start: call.Start, Took: call.Duration}
	if call.Err != nil {
		row.Error = call.Err.Error()
	}
	if call.Tool != nil {
		row.Tool = call.Tool.Call.Name
		return row
	}
	row.Model = call.Model.Name
	row.Usage = call.Model.Reply.Usage()
	return row
}

func (r callRow) cells() []string {
	tokens := ""
	if r.Usage.Total() > 0 {
		tokens = fmt.Sprintf("%d in, %d out", r.Usage.Input, r.Usage.Output)
	}
	took := r.Took.Round(time.Millisecond).String()
	return []string{strconv.FormatInt(r.ID, 10), r.Path, r.Model, took, tokens, fmt.Sprintf("%.80s", r.Error)}
}

func printCall(w io.Writer, all []record.Call, id string) error {
	for _, call := range all {
		if strconv.FormatInt(call.ID, 10) != id {
			continue
		}
		row := newCallRow(call)
		if call.Tool != nil {
			row.Request = call.Tool.Call.Args
			row.Reply = call.Tool.Result
			return printJSON(w, row, true)
		}
		req, err := call.Model.Request()
		if err != nil {
			return err
		}
		row.Request = calls.FromChat(req)
		row.Reply = call.Model.Reply
		return printJSON(w, row, true)
	}
	return usagef("the thread has no call %q: leave that out to list them", id)
}
