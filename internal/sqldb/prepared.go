package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"sync"
)

// prepared is an executor that compiles each statement once, which takes
// SQLite longer than running it.
type prepared struct {
	on interface {
		executor
		PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
	}
	mu         sync.Mutex
	statements map[string]*sql.Stmt
}

// maxPrepared keeps queries that are built at run time from filling memory.
const maxPrepared = 256

// statement returns nil if the query is to be run unprepared.
func (p *prepared) statement(ctx context.Context, query string) (*sql.Stmt, error) {
	p.mu.Lock()
	statement := p.statements[query]
	full := len(p.statements) >= maxPrepared
	p.mu.Unlock()
	if statement != nil || full {
		return statement, nil
	}
	statement, err := p.on.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if earlier := p.statements[query]; earlier != nil {
		return earlier, statement.Close()
	}
	if p.statements == nil {
		p.statements = map[string]*sql.Stmt{}
	}
	p.statements[query] = statement
	return statement, nil
}

func (p *prepared) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	statement, err := p.statement(ctx, query)
	if err != nil {
		return nil, err
	}
	if statement == nil {
		return p.on.ExecContext(ctx, query, args...)
	}
	return statement.ExecContext(ctx, args...)
}

func (p *prepared) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	statement, err := p.statement(ctx, query)
	if err != nil {
		return nil, err
	}
	if statement == nil {
		return p.on.QueryContext(ctx, query, args...)
	}
	return statement.QueryContext(ctx, args...)
}

func (p *prepared) close() (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, statement := range p.statements {
		err = errors.Join(err, statement.Close())
	}
	return err
}
