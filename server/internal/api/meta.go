package api

import (
	"errors"
	"net/http"

	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/runs"
	"github.com/gyregraph/gyre/server/internal/wire"
)

func (a *API) metaRoutes() []route {
	return []route{
		public(op("GET /ok", "Check that the process is alive", (*call).ok)),
		public(op("GET /ready", "Check that the database answers and the server is not shutting down", (*call).ready)),
		public(op("GET /info", "List the server's features", (*call).info)),
		op("GET /openapi.json", "Describe this API", (*call).openAPI),
	}
}

type health struct {
	OK bool `json:"ok"`
}

func (*call) ok(*none) (health, error) { return health{true}, nil }

func (c *call) ready(*none) (health, error) {
	if c.leaving.Load() {
		return health{}, runs.ErrStopped
	}
	if _, err := c.Runs.Ledger.Thread(c.ctx, ""); !errors.Is(err, ledger.ErrNotFound) {
		c.Log.Error("the database does not answer", "error", err)
		return health{}, wire.Refuse(http.StatusServiceUnavailable, "the database does not answer")
	}
	return health{true}, nil
}

type info struct {
	Context string          `json:"context"`
	Flags   map[string]bool `json:"flags"`
}

func (*call) info(*none) (info, error) {
	return info{"go", map[string]bool{"assistants": true, "crons": true, "langsmith": false, "strict_resume": true}}, nil
}
