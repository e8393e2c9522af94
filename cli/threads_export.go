package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/threadlog"
)

func (p Program) exportCommand() *cobra.Command {
	return p.onThreads(&cobra.Command{
		Use:     "export ID [FILE]",
		Short:   "Write a thread's whole history, private fields included",
		Example: "  $0 threads export ID thread.jsonl",
		Args:    cobra.RangeArgs(1, 2),
	}, func(cmd *cobra.Command, db database, args []string) error {
		const ownerOnly = 0o600
		path := append(args, "-")[1]
		return writeFile(cmd, path, ownerOnly, func(w io.Writer) error {
			if err := threadlog.Export(cmd.Context(), db.Saver, args[0], w); err != nil {
				return err
			}
			if info, err := os.Stat(path); path != "-" && err == nil && info.Mode().IsRegular() {
				return os.Chmod(path, ownerOnly) // a file that is written over keeps its mode
			}
			return nil
		})
	})
}

func (p Program) importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import ID [FILE]",
		Short: "Create a thread from an export",
		Long: `Create a thread from an export.

The server and the studio list it if ID is a UUID in lower case. They need to
know its graph, which an export does not say.`,
		Example: "  $0 threads import ID thread.jsonl",
		Args:    cobra.RangeArgs(1, 2),
	}
	var name string
	p.graphFlag(cmd, &name)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, id := cmd.Context(), args[0]
		if info, err := os.Stat(id); len(args) == 1 && err == nil && !info.IsDir() {
			return usagef("the thread's id comes before the file: %s ID %s", cmd.CommandPath(), shellWord(id))
		}
		graph, err := p.graphToList(ctx, id, name)
		if err != nil {
			return err
		}
		return readFile(append(args, "-")[1], cmd.InOrStdin(), maxExport, func(export io.Reader) error {
			return p.withDatabase(cmd, true, func(db database) error {
				if err := db.restore(ctx, id, graph, export); err != nil {
					return err
				}
				log := newConsole(cmd.ErrOrStderr())
				if log.line(plain, "Imported %s.", id); graph == "" {
					log.line(dim, "The studio does not list it: that takes a UUID in lower case as its id, and --graph.")
				}
				return nil
			})
		})
	}
	return cmd
}

// graphToList returns the graph under which the server is to list a thread, if it can.
func (p Program) graphToList(ctx context.Context, id, name string) (string, error) {
	switch {
	case !ledger.CanName(id):
		return "", nil
	case p.Graphs == nil:
		return name, nil
	}
	g, err := p.loadOne(ctx, name)
	if err != nil {
		return "", err
	}
	return g.Name(), nil
}

var threadStatuses = map[checkpoint.Status]ledger.ThreadStatus{
	checkpoint.Idle:    ledger.ThreadIdle,
	checkpoint.Paused:  ledger.ThreadInterrupted,
	checkpoint.Stopped: ledger.ThreadError,
}

// restore imports a thread, and lists it if it has a graph.
func (db database) restore(ctx context.Context, id, graph string, export io.Reader) error {
	// A thread that the server has made, and that has yet to run, may be somebody's.
	if entry, err := db.listing(ctx, id); err != nil {
		return err
	} else if entry.ID != "" {
		return fmt.Errorf("thread %q: %w", id, checkpoint.ErrExists)
	}
	err := threadlog.Import(ctx, db.Saver, id, export)
	if errors.Is(err, checkpoint.ErrDamaged) {
		return usagef("%w\nAn export must stay as it was written, apart from spacing, line ends and a byte order mark", err)
	}
	if err != nil || graph == "" {
		return err
	}
	head, err := loadCheckpoint(ctx, db, id, "")
	if err != nil {
		return err
	}
	return db.list(ctx, id, graph, threadStatuses[head.Summary().Status])
}
