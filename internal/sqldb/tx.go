package sqldb

import (
	"context"
	"database/sql"
)

// A tx runs statements for one call of [DB.read] or [DB.write].
type tx struct {
	ctx  context.Context
	conn executor
	db   *DB
}

type executor interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// exec runs a statement and returns the number of rows that it changed.
func (t *tx) exec(query string, args ...any) (int64, error) {
	result, err := t.conn.ExecContext(t.ctx, query, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// execOr runs a statement, and returns none if it changed no row.
func (t *tx) execOr(none error, query string, args ...any) error {
	changed, err := t.exec(query, args...)
	if err == nil && changed == 0 {
		return none
	}
	return err
}

// execEach runs statements that take the same arguments.
func (t *tx) execEach(queries []string, args ...any) error {
	for _, query := range queries {
		if _, err := t.exec(query, args...); err != nil {
			return err
		}
	}
	return nil
}

// each runs a query and calls visit at every row.
func (t *tx) each(visit func(*sql.Rows) error, query string, args ...any) error {
	rows, err := t.conn.QueryContext(t.ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// one runs a query of at most one row, and calls visit at it or returns [sql.ErrNoRows].
func (t *tx) one(visit func(*sql.Rows) error, query string, args ...any) error {
	found := false
	err := t.each(func(rows *sql.Rows) error {
		found = true
		return visit(rows)
	}, query, args...)
	if err == nil && !found {
		return sql.ErrNoRows
	}
	return err
}

// into returns a function that scans a row into variables.
func into(columns ...any) func(*sql.Rows) error {
	return func(rows *sql.Rows) error { return rows.Scan(columns...) }
}

func (t *tx) read(_ context.Context, fn func(*tx) error) error { return fn(t) }

// A reader is a *DB or a *tx.
type reader interface {
	read(ctx context.Context, fn func(*tx) error) error
}

// selectAll returns a query's rows.
func selectAll[T any](ctx context.Context, from reader, scan func(*sql.Rows) (T, error), query string, args ...any) ([]T, error) {
	var all []T
	err := from.read(ctx, func(t *tx) error {
		all = nil
		return t.each(func(rows *sql.Rows) error {
			one, err := scan(rows)
			all = append(all, one)
			return err
		}, query, args...)
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

// selectOne returns a query's only row, or [sql.ErrNoRows].
func selectOne[T any](ctx context.Context, from reader, scan func(*sql.Rows) (T, error), query string, args ...any) (one T, err error) {
	all, err := selectAll(ctx, from, scan, query, args...)
	if err != nil {
		return one, err
	}
	if len(all) == 0 {
		return one, sql.ErrNoRows
	}
	return all[0], nil
}

// stream visits rows that are too many to hold. It retries only until the first.
func (db *DB) stream(ctx context.Context, visit func(*sql.Rows) error, query string, args ...any) error {
	return db.read(ctx, func(t *tx) error {
		begun := false
		err := t.each(func(rows *sql.Rows) error {
			begun = true
			return visit(rows)
		}, query, args...)
		if err != nil && begun {
			return finalError{err}
		}
		return err
	})
}

// scalar scans a row of one column.
func scalar[T any](rows *sql.Rows) (value T, err error) {
	err = rows.Scan(&value)
	return value, err
}
