package postgres

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// isTransient reports whether trying again, on another connection, may succeed.
func isTransient(err error) bool {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		switch failure.Code {
		case "40001", "40P01", // a serialization failure, a deadlock
			"25P03",                            // this process stalled inside a transaction
			"53300",                            // too many connections
			"57P01", "57P02", "57P03", "57P05": // the server stops, starts or ends an idle session
			return true
		}
		return strings.HasPrefix(failure.Code, "08") // connection exceptions, which are all that PgBouncer sends
	}
	_, network := errors.AsType[net.Error](err)
	return network || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, driver.ErrBadConn) || errors.Is(err, pgconn.ErrConnClosed) ||
		errors.Is(err, context.DeadlineExceeded)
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
