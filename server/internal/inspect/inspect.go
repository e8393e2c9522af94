// Package inspect reads what the studio shows beyond states and runs: traces, recorded
// calls, evaluations and a search by words. Each method acts for a [runs.Client],
// which decides what that caller may see.
package inspect

import (
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/eval"
	"github.com/gyregraph/gyre/server/internal/catalog"
)

// An Inspector is safe for concurrent use.
type Inspector struct {
	Saver   checkpoint.Saver
	Catalog *catalog.Catalog
	// Models are those on which a request may be tried.
	Models  []chat.Model
	Prices  chat.Prices
	Reports eval.Database
}
