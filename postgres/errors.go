package postgres

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/time/rate"
)

// retryOn returns [isTransient] for a DB's pools. An error that shows their
// server to have been demoted also empties them: its connections stay healthy
// and so would be kept, and only new ones can reach the new primary.
func retryOn(pools ...*pgxpool.Pool) func(error) bool {
	reset := rate.Sometimes{Interval: 250 * time.Millisecond} // all who are waiting meet the error again and again
	return func(err error) bool {
		if failure, ok := errors.AsType[*pgconn.PgError](err); ok && failure.Code == readOnly {
			reset.Do(func() {
				for _, pool := range pools {
					pool.Reset()
				}
			})
		}
		return isTransient(err)
	}
}

// readOnly is the code for a write on a server that is no primary, or no longer.
const readOnly = "25006"

// isTransient reports whether trying again, on another connection, may succeed.
func isTransient(err error) bool {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		switch failure.Code {
		case "40001", "40P01", // a serialization failure, a deadlock
			readOnly,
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
		errors.Is(err, context.DeadlineExceeded) ||
		errors.Is(err, pgconn.ErrReadOnlyConnection) || errors.Is(err, pgconn.ErrStandbyConnection) // no host is the primary yet
}

func isFull(err error) bool {
	const diskFull = "53100"
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && failure.Code == diskFull
}
