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

// backlog is how many reports of one call may wait for a slow reader.
const backlog = 64

// relayProgress passes on the progress that comes with a token, until stop returns.
func (c *connection) relayProgress(ctx context.Context, token string) (stop func()) {
	reports := make(chan Progress, backlog)
	over := make(chan struct{})
	c.progress.Store(token, reports)
	var relay sync.WaitGroup
	relay.Go(func() {
		for {
			select {
			case p := <-reports:
				tool.Progress(ctx, p)
			case <-over:
				for range len(reports) {
					tool.Progress(ctx, <-reports)
				}
				return
			}
		}
	})
	return func() {
		c.progress.Delete(token)
		close(over)
		relay.Wait()
	}
}

// onProgress never waits, because the SDK would meanwhile queue without limit
// whatever the server sends. Later reports make up for one that is dropped.
func (c *connection) onProgress(_ context.Context, req *sdk.ProgressNotificationClientRequest) {
	token, _ := req.Params.ProgressToken.(string)
	if reports, running := c.progress.Load(token); running {
		select {
		case reports.(chan Progress) <- Progress{req.Params.Progress, req.Params.Total, req.Params.Message}:
		default:
		}
	}
}
