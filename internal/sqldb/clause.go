package sqldb

import (
	"strconv"
	"strings"

	"github.com/gyregraph/gyre/internal/ledger"
)

// A clause gathers the conditions and arguments of a query that is built at run time.
type clause struct {
	conditions []string
	args       []any
}

// arg adds an argument and returns its placeholder.
func (c *clause) arg(value any) string {
	c.args = append(c.args, value)
	return "$" + strconv.Itoa(len(c.args))
}

// list adds arguments and returns their placeholders, with commas between.
func (c *clause) list(values []any) string {
	places := make([]string, len(values))
	for i, value := range values {
		places[i] = c.arg(value)
	}
	return strings.Join(places, ", ")
}

// and adds a condition, in which each ? stands for the next of args.
func (c *clause) and(condition string, args ...any) {
	for _, value := range args {
		condition = strings.Replace(condition, "?", c.arg(value), 1)
	}
	c.conditions = append(c.conditions, condition)
}

// in adds the condition that a column has one of some values.
func (c *clause) in(column string, values []string) {
	places := make([]string, len(values))
	for i, value := range values {
		places[i] = c.arg(value)
	}
	c.and(column + ` IN (` + strings.Join(places, ", ") + `)`)
}

// hasPrefix adds the condition that a column of bytes starts with prefix,
// which must not be followed there by the byte 0xff. In UTF-8 it never is.
func (c *clause) hasPrefix(column, prefix string) {
	if prefix != "" {
		c.and(column+" >= ? AND "+column+" < ?", blob(prefix), blob(prefix+"\xff"))
	}
}

// where returns the WHERE clause, if any, with a space on either side.
func (c *clause) where() string {
	if len(c.conditions) == 0 {
		return " "
	}
	return " WHERE " + strings.Join(c.conditions, " AND ") + " "
}

// page returns the end of a query for one page of its rows.
func (c *clause) page(page ledger.Page) string {
	return ` LIMIT ` + c.arg(page.Limit) + ` OFFSET ` + c.arg(page.Offset)
}
