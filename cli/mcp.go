package cli

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/server/mcp"
)

func (p Program) mcpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve the graphs as MCP tools on standard input and output",
		Long: `Serve each graph as a tool to the MCP client that starts this command, such as
an editor. Nodes must print nothing to standard output. For MCP over HTTP, use serve.`,
		Example: "  $0 mcp --db /var/lib/agent/gyre.db",
		Args:    cobra.NoArgs,
	}
	databaseFlag(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		options := append([]server.Option{server.Logger(slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)))}, p.Server...)
		return p.withServer(cmd, options, func(ctx context.Context, srv *server.Server, _ []gyre.Hostable) error {
			err := mcp.Stdio(ctx, srv.Operator(), cmd.InOrStdin(), cmd.OutOrStdout())
			if ctx.Err() != nil {
				err = nil // a signal is the usual way to end
			}
			drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
			defer cancel()
			return errors.Join(err, srv.Shutdown(drain))
		})
	}
	return cmd
}
