package langgraph

import (
	"encoding/json"

	"github.com/gyregraph/gyre/eval"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/inspect"
)

// workbenchRoutes are Gyre's own. All but the first are for a program's developers alone.
func (a *API) workbenchRoutes() []route {
	return []route{
		op("GET /caller", "Say whom the server takes the caller for", (*call).getCaller),
		op("GET /threads/{thread_id}/calls", "List a thread's recorded model and tool calls", (*call).listCalls),
		op("GET /threads/{thread_id}/calls/{call_id}", "Get a recorded call with its request and reply", (*call).getCall),
		op("GET /models", "List the models on which a request can be tried", (*call).listModels),
		op("POST /models/try", "Send a request to a model, and store nothing", (*call).tryRequest),
		op("GET /evaluations", "List evaluations, newest first", (*call).listEvaluations),
		op("POST /evaluations/results", "Get an evaluation's cases, or compare it with another", (*call).getResults),
	}
}

type shownCaller struct {
	Identity string `json:"identity"` // empty for the operator
	Role     string `json:"role,omitzero"`
}

func (c *call) getCaller(*none) (shownCaller, error) {
	caller := c.client.Caller()
	return shownCaller{Identity: caller.Identity, Role: caller.Role.Name}, nil
}

func (c *call) listCalls(*none) ([]inspect.RecordedCall, error) {
	return c.Inspector.Calls(c.ctx, c.client, c.threadID)
}

func (c *call) getCall(*none) (inspect.RecordedCall, error) {
	return c.Inspector.Call(c.ctx, c.client, c.threadID, c.r.PathValue("call_id"))
}

func (c *call) listModels(*none) ([]string, error) { return c.Inspector.ModelNames(c.client) }

type trial struct {
	Model   int             `json:"model,omitzero"` // a position in the list of models
	Request json.RawMessage `json:"request"`
}

func (c *call) tryRequest(in *trial) (inspect.RecordedCall, error) {
	return c.Inspector.Try(c.ctx, c.client, in.Model, in.Request)
}

func (c *call) listEvaluations(*none) ([]eval.Report, error) {
	return c.Inspector.Evaluations(c.ctx, c.client)
}

type resultsQuery struct {
	Paging
	Name string `json:"name"`
	Base string `json:"base,omitzero"`
}

func (c *call) getResults(in *resultsQuery) (inspect.Results, error) {
	if in.Name == "" {
		return inspect.Results{}, fault.Invalid("name", "is required")
	}
	page, err := c.page(in.Paging)
	if err != nil {
		return inspect.Results{}, err
	}
	return c.Inspector.Results(c.ctx, c.client, in.Name, in.Base, page)
}
