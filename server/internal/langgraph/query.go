package langgraph

import (
	"strconv"
	"strings"

	"github.com/gyregraph/gyre/server/internal/fault"
)

// flag reads a query parameter that is true or false.
func (c *call) flag(name string) (bool, error) {
	text := c.query.Get(name)
	on, err := strconv.ParseBool(text)
	if err != nil && text != "" {
		return false, fault.Invalid(name, "%q is neither true nor false", text)
	}
	return on, nil
}

// number reads a query parameter that is a whole number, or nil if it is absent.
func (c *call) number(name string) (*int, error) {
	text := c.query.Get(name)
	if text == "" {
		return nil, nil //nolint:nilnil // as with an absent member of a body
	}
	n, err := strconv.Atoi(text)
	if err != nil {
		return nil, fault.Invalid(name, "%q is not a whole number", text)
	}
	return &n, nil
}

// words reads a query parameter that is a list. Clients repeat it, separate its
// items with commas or send it as JSON.
func (c *call) words(name string) []string {
	var words []string
	for _, text := range c.query[name] {
		words = append(words, strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(`[]", `, r) })...)
	}
	return words
}
