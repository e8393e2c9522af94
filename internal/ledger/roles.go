package ledger

import (
	"encoding/hex"
	"strings"
)

// Roles is a set of names, written so that one set is a substring of any that has its one name.
type Roles string

// With returns the set with a name added.
func (r Roles) With(name string) Roles {
	member := "<" + hex.EncodeToString([]byte(name)) + ">"
	if strings.Contains(string(r), member) {
		return r
	}
	return r + Roles(member)
}
