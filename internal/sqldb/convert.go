package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A conversion puts a database under a new key. It is all one transaction, so that
// after a kill the database is wholly under the old key or wholly under the new.
type conversion struct {
	*tx
	old, new    *sealer // the old one is nil for a database that was not encrypted
	hashKey     []byte  // the one that the new sealer adds
	progress    func(done, total int64)
	done, total int64
}

// convert sets db.sealer.
func (db *DB) convert(t *tx, old *sealer, e Encryption) error {
	next, setting, err := newSealer(e.Key, old)
	if err != nil {
		return err
	}
	c := &conversion{tx: t, old: old, new: next, hashKey: next.hashKeys[len(next.hashKeys)-KeySize:], progress: e.Progress}
	if err := c.excludeOthers(); err != nil {
		return err
	}
	if err := c.rewriteAll(); err != nil {
		return err
	}
	for _, column := range sealedColumns {
		if err := t.execEach(db.guard(column, next.id)); err != nil {
			return err
		}
	}
	db.sealer = next
	return t.putSetting("keys", setting)
}

// excludeOthers removes the guards, which on Postgres also locks their tables, and makes sure that nothing runs.
func (c *conversion) excludeOthers() error {
	for _, column := range sealedColumns {
		if err := c.execEach(c.db.unguard(column)); err != nil {
			return err
		}
	}
	busy, err := selectOne(c.ctx, c.tx, scalar[bool], `SELECT EXISTS (SELECT 1 FROM gyre_threads WHERE expires > `+c.db.now()+`)`)
	if err == nil && busy {
		return errors.New("a thread is running: stop the programs that use the database before encrypting it")
	}
	return err
}

// guard returns statements that make a column refuse a value that is not under a key. That stops
// a process which opened the database before the key changed from storing what nobody can read.
func (db *DB) guard(column *sealedColumn, keyID []byte) []string {
	name := column.guardName()
	if db.postgres {
		return []string{fmt.Sprintf(`ALTER TABLE %s ADD CONSTRAINT %s CHECK (substring(%s FOR %d) IN ('', '\x%x')) NOT VALID`,
			column.table, name, column.name, len(keyID), keyID)}
	}
	rule := fmt.Sprintf(`ON %s WHEN substr(NEW.%s, 1, %d) NOT IN (x'', x'%x')
		BEGIN SELECT RAISE(ABORT, 'the database needs another key now'); END`, column.table, column.name, len(keyID), keyID)
	return []string{
		`CREATE TRIGGER ` + name + `_insert BEFORE INSERT ` + rule,
		`CREATE TRIGGER ` + name + `_update BEFORE UPDATE OF ` + column.name + ` ` + rule,
	}
}

func (db *DB) unguard(column *sealedColumn) []string {
	name := column.guardName()
	if db.postgres {
		return []string{`ALTER TABLE ` + column.table + ` DROP CONSTRAINT IF EXISTS ` + name}
	}
	return []string{`DROP TRIGGER IF EXISTS ` + name + `_insert`, `DROP TRIGGER IF EXISTS ` + name + `_update`}
}

func (c *sealedColumn) guardName() string { return c.table + "_" + c.name + "_needs_another_key" }

// A pass gives one column new values.
type pass struct {
	table, column string
	inputs        []string // more expressions that change needs
	change        func(value any, inputs []any) (any, error)
}

func (c *conversion) passes() []pass {
	var passes []pass
	for _, column := range sealedColumns {
		reseal := func(value any, row []any) (any, error) {
			if slices.Contains(row, nil) {
				return nil, fmt.Errorf("a row of %s belongs to no thread", column.table)
			}
			data, err := c.old.open(column, value.([]byte), row)
			return c.new.seal(column, data, row), err
		}
		passes = append(passes, pass{table: column.table, column: column.name, inputs: column.boundTo, change: reseal})
	}
	hash := func(value any, _ []any) (any, error) { return keyedHash(c.hashKey, value.([]byte)), nil }
	return append(passes,
		pass{table: "gyre_inbox", column: "lookup", change: hash},
		pass{table: "gyre_ledger_threads", column: "value_terms", change: c.hashTermText})
}

func (c *conversion) hashTermText(value any, _ []any) (any, error) {
	var terms []int64
	for word := range strings.FieldsSeq(value.(string)) {
		term, err := strconv.ParseInt(word, termBase, 64)
		if err != nil {
			return nil, err
		}
		terms = append(terms, keyedTerm(c.hashKey, term))
	}
	return joinTerms(terms), nil
}

func (c *conversion) rewriteAll() error {
	passes := c.passes()
	for _, p := range passes {
		count, err := selectOne(c.ctx, c.tx, scalar[int64], `SELECT count(*) FROM `+p.table+` WHERE length(`+p.column+`) > 0`)
		if err != nil {
			return err
		}
		c.total += count
	}
	if err := c.hashTerms(); err != nil {
		return err
	}
	for _, p := range passes {
		if err := c.run(p); err != nil {
			return fmt.Errorf("encrypting %s.%s: %w", p.table, p.column, err)
		}
	}
	return nil
}

// hashTerms is no pass, since SQLite has no rowid for that table.
func (c *conversion) hashTerms() error {
	terms, err := selectAll(c.ctx, c.tx, scalar[int64], `SELECT DISTINCT term FROM gyre_ledger_terms`)
	if err != nil {
		return err
	}
	c.total += int64(len(terms))
	for some := range slices.Chunk(terms, rowsAtOnce) {
		var changes []change
		for _, term := range some {
			changes = append(changes, change{row: term, value: keyedTerm(c.hashKey, term)})
		}
		if err := c.update("gyre_ledger_terms", "term", "term", "bigint", changes); err != nil {
			return err
		}
	}
	return nil
}

// rowsAtOnce is small, since a single value may have many megabytes.
const rowsAtOnce = 32

// A change is a row's new value.
type change struct{ row, value any }

// run goes through a table by rowid on SQLite. Postgres moves a row that is updated, so there it takes a cursor.
func (c *conversion) run(p pass) error {
	address := c.db.pick(`rowid`, `ctid`)
	columns := append([]string{c.db.pick(address, address+`::text`), p.column}, p.inputs...)
	query := `SELECT ` + strings.Join(columns, ", ") + ` FROM ` + p.table + ` WHERE length(` + p.column + `) > 0`
	next := func(after any) ([]change, error) {
		return c.read(p, query+` AND rowid > $1 ORDER BY rowid LIMIT $2`, after, rowsAtOnce)
	}
	if c.db.postgres {
		if _, err := c.exec(`DECLARE conversion CURSOR FOR ` + query); err != nil {
			return err
		}
		defer c.exec(`CLOSE conversion`) //nolint:errcheck // it would fail the next statement too
		// The comment tells the passes apart for the driver, which remembers a statement's columns.
		fetch := fmt.Sprintf(`FETCH %d FROM conversion /* %s.%s */`, rowsAtOnce, p.table, p.column)
		next = func(any) ([]change, error) { return c.read(p, fetch) }
	}
	for after := any(-1); ; {
		changes, err := next(after)
		if err != nil || len(changes) == 0 {
			return err
		}
		if err := c.update(p.table, p.column, address, "tid", changes); err != nil {
			return err
		}
		after = changes[len(changes)-1].row
	}
}

// read returns the changes for a query's rows, which hold an address, a value and the pass's inputs.
func (c *conversion) read(p pass, query string, args ...any) ([]change, error) {
	return selectAll(c.ctx, c.tx, func(rows *sql.Rows) (change, error) {
		values := make([]any, 2+len(p.inputs))
		pointers := make([]any, len(values))
		for i := range values {
			pointers[i] = &values[i]
		}
		if err := rows.Scan(pointers...); err != nil {
			return change{}, err
		}
		value, err := p.change(values[1], values[2:])
		return change{row: values[0], value: value}, err
	}, query, args...)
}

// update makes some changes in one statement. It finds their rows by a column that has a given type on Postgres.
func (c *conversion) update(table, column, by, byType string, changes []change) error {
	valueType := "bytea"
	switch changes[0].value.(type) {
	case string:
		valueType = "text"
	case int64:
		valueType = "bigint"
	}
	var list clause
	var rows, cases []string
	for _, change := range changes {
		row := list.arg(change.row)
		value := list.arg(change.value)
		if c.db.postgres {
			row += `::` + byType
			value += `::` + valueType
		}
		rows = append(rows, row)
		cases = append(cases, `WHEN `+row+` THEN `+value)
	}
	_, err := c.exec(`UPDATE `+table+` SET `+column+` = CASE `+by+` `+strings.Join(cases, " ")+` END
		WHERE `+by+` IN (`+strings.Join(rows, ", ")+`)`, list.args...)
	c.done += int64(len(changes))
	if err == nil && c.progress != nil {
		c.progress(c.done, c.total)
	}
	return err
}

// vacuum follows a conversion, whose old values are still in the files until they are written anew.
func (db *DB) vacuum(ctx context.Context, pool *sql.DB) error {
	conn, err := pool.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	t := &tx{ctx: ctx, conn: conn, db: db}
	if !db.postgres {
		// The copy that it makes would otherwise be in memory.
		if err := t.execEach([]string{`PRAGMA temp_store = FILE`, `VACUUM`, `PRAGMA temp_store = MEMORY`}); err != nil {
			return err
		}
		return emptyLog(t)
	}
	tables := []string{"gyre_ledger_terms"}
	for _, column := range sealedColumns {
		if !slices.Contains(tables, column.table) {
			tables = append(tables, column.table)
		}
	}
	// The planner's statistics hold samples of the old values.
	_, err = t.exec(`VACUUM (FULL, ANALYZE) ` + strings.Join(tables, ", "))
	return err
}
