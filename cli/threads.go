package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/threadlog"
)

func (p Program) threadsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "threads",
		Short: "List, inspect, answer, move and delete stored threads",
		Long:  "List, inspect, move and delete the threads in a database. Private fields appear only in an export, and in calls.",
		Example: `  $0 threads list --status paused
  $0 threads show ID
  $0 threads export ID | $0 threads import ID --db other.db`,
		Args: cobra.NoArgs, // which with a RunE makes a mistyped command an error
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	databaseFlag(cmd.PersistentFlags())
	cmd.AddCommand(p.listCommand(), p.showCommand(), p.historyCommand(), p.exportCommand(), p.importCommand(), p.pruneCommand(), p.deleteCommand())
	cmd.AddCommand(p.answerCommand(), p.postCommand(), p.signalCommand(), p.callsCommand())
	return cmd
}

// withDatabase calls fn with the database open. It builds the graphs only to find their saver.
func (p Program) withDatabase(cmd *cobra.Command, create bool, fn func(database) error) (err error) {
	var graphs []gyre.Hostable
	if p.Graphs != nil && namedDatabase(cmd) == "" {
		if graphs, err = p.Graphs(cmd.Context()); err != nil {
			return err
		}
	}
	db, err := openDatabase(cmd, graphs, create)
	if err != nil {
		return err
	}
	return cmp.Or(fn(db), db.close())
}

// onThreads completes a command whose first argument is a thread that exists.
func (p Program) onThreads(cmd *cobra.Command, run func(cmd *cobra.Command, db database, args []string) error) *cobra.Command {
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 && !strings.HasSuffix(cmd.Use, "...") {
			return nil, cobra.ShellCompDirectiveDefault
		}
		return p.completeThread(cmd, args, prefix)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return p.withDatabase(cmd, false, func(db database) error { return run(cmd, db, args) })
	}
	return cmd
}

func (p Program) completeThread(cmd *cobra.Command, _ []string, prefix string) (ids []string, _ cobra.ShellCompDirective) {
	_ = p.withDatabase(cmd, false, func(db database) error { // completion has no way to complain
		threads, err := db.List(cmd.Context(), checkpoint.Query{Prefix: prefix, Limit: 200})
		for _, t := range threads {
			ids = append(ids, oneLine(t.ID))
		}
		return err
	})
	return ids, cobra.ShellCompDirectiveNoFileComp
}

func (p Program) pruneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "prune --keep N ID...",
		Short:   "Delete the older checkpoints of threads, keeping their state",
		Example: "  $0 threads prune --keep 5 ID",
		Args:    cobra.MinimumNArgs(1),
	}
	keep := cmd.Flags().Int("keep", 0, "keep the newest `N` checkpoints")
	return p.onThreads(cmd, func(cmd *cobra.Command, db database, ids []string) error {
		if *keep < 1 {
			return usagef("say how many checkpoints to keep, at least 1, with --keep")
		}
		return each(cmd, ids, "Pruned", func(id string) error {
			if _, err := loadCheckpoint(cmd.Context(), db, id, ""); err != nil {
				return err
			}
			return threadlog.Prune(cmd.Context(), db.Saver, id, *keep)
		})
	})
}

func (p Program) deleteCommand() *cobra.Command {
	return p.onThreads(&cobra.Command{
		Use:     "delete ID...",
		Short:   "Delete threads for good",
		Example: "  $0 threads delete ID",
		Args:    cobra.MinimumNArgs(1),
	}, func(cmd *cobra.Command, db database, ids []string) error {
		return each(cmd, ids, "Deleted", func(id string) error { return db.remove(cmd.Context(), id) })
	})
}

// each goes on past the threads that fail, as rm does.
func each(cmd *cobra.Command, ids []string, done string, change func(id string) error) error {
	log, failures := newConsole(cmd.ErrOrStderr()), 0
	for _, id := range ids {
		if err := change(id); err != nil {
			log.failure(err)
			failures++
		} else {
			log.line(plain, "%s %s.", done, id)
		}
	}
	if failures > 0 {
		return reported{fmt.Errorf("%d threads failed", failures)}
	}
	return nil
}
