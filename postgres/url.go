package postgres

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// parse reads a connection string, and fills in what it leaves open.
func parse(url string) (*pgxpool.Config, error) {
	if err := checkURL(url); err != nil {
		return nil, err
	}
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, withoutURL(err)
	}
	if !strings.Contains(url, "default_query_exec_mode") {
		// Named statements, pgx's default, belong to a session, which a pooler doesn't keep.
		config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	if !strings.Contains(url, "pool_max_conns") {
		// Connections mostly wait for commits, so more of them than cores pay off.
		config.MaxConns = int32(max(16, runtime.NumCPU()))
	}
	if c := config.ConnConfig; !strings.Contains(url, "target_session_attrs") && c.ValidateConnect == nil &&
		slices.ContainsFunc(c.Fallbacks, func(f *pgconn.FallbackConfig) bool { return f.Host != c.Host || f.Port != c.Port }) {
		// Otherwise the first host that answers is taken, though it be a standby.
		c.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = 10 * time.Second
	}
	// A statement on a dead connection is retried, so a ping first would only add a round trip.
	config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false }
	return config, nil
}

var errURL = errors.New("the connection string is not valid (it is left out here, since it may hold a password)")

// checkURL refuses a URL whose password would be taken for a host, a database
// or a parameter, and so turn up in errors and be sent to the wrong place.
func checkURL(url string) error {
	scheme, rest, isURL := strings.Cut(url, "://")
	switch {
	case strings.TrimSpace(url) == "":
		return errors.New("the connection string is empty")
	case !isURL || strings.Contains(scheme, "="): // keyword=value
		return nil
	case scheme != "postgres" && scheme != "postgresql":
		return fmt.Errorf("%w: a URL starts with postgres://", errURL)
	}
	at := strings.LastIndex(rest, "@")
	if at < 0 || !strings.ContainsAny(rest[:at], "/?#@") {
		return nil
	}
	if _, query, _ := strings.Cut(rest[:at], "?"); strings.Contains(query, "=") {
		return nil // as in ?user=name@example.com
	}
	return fmt.Errorf("%w: write @ / ? # in a name or password as %%40 %%2F %%3F %%23", errURL)
}

// withoutURL keeps the reason why pgx couldn't parse a connection string. It
// drops the string and the errors beneath, which quote parts of it.
func withoutURL(err error) error {
	failure, ok := errors.AsType[*pgconn.ParseConfigError](err)
	if !ok {
		return errURL
	}
	anonymous := *failure
	anonymous.ConnString = ""
	_, reason, _ := strings.Cut(anonymous.Error(), "`: ")
	reason, _, _ = strings.Cut(reason, " (")
	return fmt.Errorf("%w: %s", errURL, reason)
}
