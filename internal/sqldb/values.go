package sqldb

import (
	"database/sql"
	"fmt"
	"strconv"
	"time"
)

// blob is text or data as an argument. It is never NULL.
func blob[T ~string | ~[]byte](data T) []byte {
	if len(data) == 0 {
		return []byte{}
	}
	return []byte(data)
}

// micros is a time as an argument, or NULL for the zero time.
func micros(t time.Time) sql.NullInt64 {
	return sql.NullInt64{Int64: t.UnixMicro(), Valid: !t.IsZero()}
}

// instant scans what [micros] stored: row.Scan((*instant)(&t)).
type instant time.Time

func (i *instant) Scan(value any) error {
	switch value := value.(type) {
	case nil:
		*i = instant{}
	case int64:
		*i = instant(time.UnixMicro(value).UTC())
	default:
		return fmt.Errorf("a stored time is a %T", value)
	}
	return nil
}

// integers is a list as one argument, for a statement to read with [DB.integersIn].
func integers(list []int64) string {
	text := []byte{'['}
	for i, n := range list {
		if i > 0 {
			text = append(text, ',')
		}
		text = strconv.AppendInt(text, n, 10)
	}
	return string(append(text, ']'))
}

// integersIn is a subquery for the [integers] that a placeholder stands for.
func (db *DB) integersIn(placeholder string) string {
	return db.pick(
		`(SELECT value FROM json_each(`+placeholder+`))`,
		`(SELECT value::bigint FROM json_array_elements_text(`+placeholder+`::text::json))`)
}

// now is an expression for the database's clock, in microseconds.
func (db *DB) now() string {
	return db.pick(
		`CAST(unixepoch('subsec') * 1e6 AS INTEGER)`,
		`(date_part('epoch', clock_timestamp()) * 1e6)::bigint`)
}

// earlier is an expression for the earlier of a time that may be NULL and one that is not.
func earlier(column, moment string) string {
	return `CASE WHEN ` + column + ` < ` + moment + ` THEN ` + column + ` ELSE ` + moment + ` END`
}
