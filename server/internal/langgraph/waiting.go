package langgraph

import (
	"github.com/gyregraph/gyre/server/internal/events"
	"github.com/gyregraph/gyre/server/internal/langgraph/wire"
	"github.com/gyregraph/gyre/server/internal/rawjson"
)

// waitingRoutes are Gyre's own.
func (a *API) waitingRoutes() []route {
	return []route{
		op("POST /threads/waiting", "List the threads that wait for a role's answer, oldest first", (*call).listWaiting),
	}
}

type waitingQuery struct {
	Paging
	Role string `json:"role,omitzero"` // the caller's, if empty
}

type waitingThread struct {
	ID         string           `json:"thread_id"`
	Owner      string           `json:"owner"`
	Metadata   rawjson.Object   `json:"metadata"`
	Interrupts []wire.Interrupt `json:"interrupts"`
}

func (c *call) listWaiting(in *waitingQuery) ([]waitingThread, error) {
	page, err := c.page(in.Paging)
	if err != nil {
		return nil, err
	}
	threads, err := c.client.Waiting(c.ctx, in.Role, page)
	shown := make([]waitingThread, len(threads))
	for i, t := range threads {
		shown[i] = waitingThread{
			ID:         t.ID,
			Owner:      t.Owner,
			Metadata:   outline(t.Thread).Metadata,
			Interrupts: wire.Interrupts(events.QuestionsOf(t.Questions)),
		}
	}
	return shown, err
}
