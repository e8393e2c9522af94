// Package suggest finds the name that a mistyped one was meant to be.
package suggest

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Names longer than this are not typing mistakes, and would be slow to compare.
const maxLength = 200

// Hint returns ` (did you mean "x"?)` with the nearest of names, or nothing
// if there are none.
func Hint(name string, names []string) string {
	if len(names) == 0 || len(name) > maxLength {
		return ""
	}
	nearest, least := "", -1
	for _, candidate := range names {
		distance := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate))
		if least < 0 || distance < least {
			nearest, least = candidate, distance
		}
	}
	return fmt.Sprintf(" (did you mean %q?)", nearest)
}

// Alike reports whether two names differ only in case, underscores or a final s.
func Alike(a, b string) bool {
	stem := func(name string) string {
		return strings.TrimSuffix(strings.ReplaceAll(strings.ToLower(name), "_", ""), "s")
	}
	return stem(a) == stem(b)
}
