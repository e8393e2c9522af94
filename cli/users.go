package cli

import (
	"os"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server"
)

func (p Program) usersCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "users",
		Short: "Export or erase all that a server keeps of a user",
		Long: `Export or erase a user's threads, runs, events, inbox, crons, assistants and
store items. A user is known by the identity that server.Authenticate gives.`,
		Example: "  $0 users export acme/ada > ada.jsonl\n  $0 users erase acme/ada",
		Args:    cobra.NoArgs, // which with a RunE makes a mistyped command an error
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	databaseFlag(cmd.PersistentFlags())

	export := &cobra.Command{
		Use:     "export IDENTITY",
		Short:   "Print a user's data as lines of JSON, private fields included",
		Example: "  $0 users export acme/ada > ada.jsonl",
	}
	p.onUser(export, func(cmd *cobra.Command, db server.Database, identity string) error {
		return server.ExportUser(cmd.Context(), db, identity, cmd.OutOrStdout(), p.Server...)
	})

	erase := &cobra.Command{
		Use:     "erase IDENTITY",
		Short:   "Stop a user's runs, and delete all their data for good",
		Long:    "Stop a user's runs, and delete all their data for good. If that is cut short, run it again.",
		Example: "  $0 users erase acme/ada",
	}
	p.onUser(erase, p.erase)
	cmd.AddCommand(export, erase)
	return cmd
}

func (p Program) erase(cmd *cobra.Command, db server.Database, identity string) error {
	ctx, stop := untilSignal(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	threads, err := ledger.Of(db).ThreadsOf(ctx, identity)
	if err != nil {
		return err
	}
	if err := server.EraseUser(ctx, db, identity, p.Server...); err != nil {
		return err
	}
	// The count shows up a mistyped identity, which is no error.
	newConsole(cmd.ErrOrStderr()).line(plain, "Nothing is left of %s, who had %d threads.", identity, len(threads))
	return nil
}

// onUser completes a command whose argument is an identity.
func (p Program) onUser(cmd *cobra.Command, run func(*cobra.Command, server.Database, string) error) {
	cmd.Args = cobra.ExactArgs(1)
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if args[0] == "" {
			return usagef("the identity is empty")
		}
		return p.withDatabase(cmd, false, func(db database) error {
			served, ok := db.Saver.(server.Database)
			if !ok {
				return usagef("the graphs' saver is no server's database: name one with --db")
			}
			return run(cmd, served, args[0])
		})
	}
}
