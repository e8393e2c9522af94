package mcp

import (
	"context"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gyregraph/gyre/tool"
)

// Progress is what an MCP tool passes to [tool.Progress].
type Progress struct {
	Done    float64 `json:"progress"`
	Total   float64 `json:"total,omitzero"` // zero if unknown
	Message string  `json:"message,omitzero"`
}

// A reporter passes on a call's progress, and none once the call has returned.
type reporter struct {
	mu  sync.Mutex
	ctx context.Context // nil once stopped
}

func (r *reporter) report(p Progress) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx != nil {
		tool.Progress(r.ctx, p)
	}
}

func (r *reporter) stop() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ctx = nil
}

func (c *connection) onProgress(_ context.Context, req *sdk.ProgressNotificationClientRequest) {
	token, _ := req.Params.ProgressToken.(string)
	if r, running := c.progress.Load(token); running {
		r.(*reporter).report(Progress{req.Params.Progress, req.Params.Total, req.Params.Message})
	}
}
