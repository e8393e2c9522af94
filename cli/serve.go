package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/server/studio"
)

func (p Program) serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the graphs over HTTP, with the studio",
		Long: `Serve the graphs in LangGraph's HTTP protocol, with the studio at /.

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
		return p.serve(cmd, *addr, append([]server.Option{
			server.Page(studio.Handler()),
			server.Key(os.Getenv("GYRE_API_KEY")),
			server.AllowOrigins(*origins...),
			server.AllowWebhooks(*webhooks...),
			server.Logger(slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))),
		}, p.Server...))
	}
	return cmd
}

func (p Program) serve(cmd *cobra.Command, addr string, options []server.Option) (err error) {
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
