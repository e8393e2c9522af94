package langgraph

import (
	"encoding/json"

	"github.com/gyregraph/gyre/eval"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/runs"
)

// workbenchRoutes are Gyre's own. They are for a program's developers alone.
func (a *API) workbenchRoutes() []route {
	return []route{
		op("GET /threads/{thread_id}/calls", "List a thread's recorded model and tool calls", (*call).listCalls),
		op("GET /threads/{thread_id}/calls/{call_id}", "Get a recorded call with its request and reply", (*call).getCall),
		op("GET /models", "List the models on which a request can be tried", (*call).listModels),
		op("POST /models/try", "Send a request to a model, and store nothing", (*call).tryRequest),
		op("GET /evaluations", "List evaluations, newest first", (*call).listEvaluations),
		op("POST /evaluations/results", "Get an evaluation's cases, or compare it with another", (*call).getResults),
	}
}

func (c *call) listCalls(*none) ([]runs.RecordedCall, error) {
	return c.client.Calls(c.ctx, c.threadID)
}

func (c *call) getCall(*none) (runs.RecordedCall, error) {
	return c.client.Call(c.ctx, c.threadID, c.r.PathValue("call_id"))
}

func (c *call) listModels(*none) ([]string, error) { return c.client.Models() }

type trial struct {
	Model   int             `json:"model,omitzero"` // a position in the list of models
	Request json.RawMessage `json:"request"`
}

func (c *call) tryRequest(in *trial) (runs.RecordedCall, error) {
	return c.client.Try(c.ctx, in.Model, in.Request)
}

func (c *call) listEvaluations(*none) ([]eval.Evaluation, error) { return c.client.Evaluations(c.ctx) }

type resultsQuery struct {
	Paging
	Name string `json:"name"`
	Base string `json:"base,omitzero"`
}

func (c *call) getResults(in *resultsQuery) (runs.Results, error) {
	if in.Name == "" {
		return runs.Results{}, fault.Invalid("name", "is required")
	}
	page, err := c.page(in.Paging)
	if err != nil {
		return runs.Results{}, err
	}
	return c.client.Results(c.ctx, in.Name, in.Base, page)
}
