package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/server/a2a"
	"github.com/gyregraph/gyre/server/agui"
	"github.com/gyregraph/gyre/server/mcp"
	"github.com/gyregraph/gyre/server/studio"
)

func (p Program) serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the graphs over HTTP, with the studio",
		Long: `Serve the graphs in LangGraph's HTTP protocol, with the studio at /. They are
also MCP tools at /mcp, and agents at /a2a/GRAPH and /ag-ui/GRAPH.

If GYRE_API_KEY is set, clients must send it. Without it, the server listens
only on this machine. Ctrl-C lets runs finish their step; the next server on the
database goes on with them.`,
		Example: `  $0 serve
  GYRE_API_KEY=… GYRE_DB=postgres://… $0 serve --addr :8123`,
		Args: cobra.NoArgs,
	}
	databaseFlag(cmd.Flags())
	addr := cmd.Flags().String("addr", server.DefaultAddr, "listen on `HOST:PORT`; port 0 picks a free one")
	origins := cmd.Flags().StringSlice("allow-origin", nil, "let web pages from an `ORIGIN` call the server")
	webhooks := cmd.Flags().StringSlice("allow-webhook", nil, "let runs report their end to a `HOST`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if _, _, err := net.SplitHostPort(*addr); err != nil {
			return usagef("--addr takes HOST:PORT, such as %s", server.DefaultAddr)
		}
		options := append([]server.Option{
			server.Page(studio.Handler()),
			mcp.Serve(),
			a2a.Serve(),
			agui.Serve(),
			server.Key(os.Getenv("GYRE_API_KEY")),
			server.AllowOrigins(*origins...),
			server.AllowWebhooks(*webhooks...),
			server.WithPrices(p.Eval.Prices),
			server.Logger(slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))),
		}, p.Server...)
		return p.withServer(cmd, options, func(ctx context.Context, srv *server.Server, graphs []gyre.Hostable) error {
			return listenAndServe(ctx, cmd, srv, graphs, *addr)
		})
	}
	return cmd
}

// withServer gives use a server, which it must shut down, and a context that a signal ends.
func (p Program) withServer(cmd *cobra.Command, options []server.Option, use func(context.Context, *server.Server, []gyre.Hostable) error) (err error) {
	graphs, err := p.load(cmd.Context())
	if err != nil {
		return err
	}
	db, err := openDatabase(cmd, graphs, true)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, db.close()) }()
	served, ok := db.Saver.(server.Database)
	if !ok {
		return usagef("the server needs SQLite or Postgres, not the graph's own saver: name a database with --db")
	}

	ctx, stop := untilSignal(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	srv, err := server.New(served, graphs, options...)
	if err != nil {
		return err
	}
	return use(ctx, srv, graphs)
}

func listenAndServe(ctx context.Context, cmd *cobra.Command, srv *server.Server, graphs []gyre.Hostable, addr string) error {
	listener, err := srv.Listen(addr)
	if err != nil {
		err = fmt.Errorf("%w (--addr chooses the address, and GYRE_API_KEY sets a key)", err)
		return errors.Join(err, srv.Shutdown(ctx))
	}
	newConsole(cmd.OutOrStdout()).line(bold, "Serving %s at %s", strings.Join(namesOf(graphs), ", "), urlOf(listener.Addr().(*net.TCPAddr)))
	return srv.Serve(ctx, listener)
}

func urlOf(addr *net.TCPAddr) string {
	if addr.IP.IsUnspecified() {
		return fmt.Sprintf("http://localhost:%d", addr.Port)
	}
	return "http://" + addr.String()
}
