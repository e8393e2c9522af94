package langgraph

import (
	"cmp"
	"encoding/json"
	"iter"
	"net/http"
	"slices"
	"strings"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/server/internal/events"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/langgraph/wire"
	"github.com/gyregraph/gyre/server/internal/rawjson"
	"github.com/gyregraph/gyre/server/internal/runs"
)

func (a *API) stateRoutes() []route {
	return []route{
		op("GET /threads/{thread_id}/state", "Get a thread's state", (*call).getState, "subgraphs", "select"),
		op("GET /threads/{thread_id}/state/{checkpoint_id}", "Get the state at a checkpoint", (*call).getState, "subgraphs", "select"),
		op("POST /threads/{thread_id}/state/checkpoint", "Get the state at a checkpoint or in a subgraph", (*call).readState),
		op("POST /threads/{thread_id}/state", "Edit a thread's state", (*call).editState),
		op("GET /threads/{thread_id}/history", "List a thread's checkpoints", (*call).getHistory, "limit", "before"),
		op("POST /threads/{thread_id}/history", "Search a thread's checkpoints", (*call).searchHistory),
		op("GET /threads/{thread_id}/attachments/{attachment_id}", "Get the bytes of an attachment", (*call).getAttachment, "checkpoint_id"),
	}
}

// address is a checkpoint as clients name it.
type address struct {
	Thread    string         `json:"thread_id,omitzero"` // the path's counts
	Namespace string         `json:"checkpoint_ns,omitzero"`
	ID        string         `json:"checkpoint_id,omitzero"`
	Map       rawjson.Object `json:"checkpoint_map,omitzero"`
}

// Target is the checkpoint that an edit or a run starts from.
type Target struct {
	Checkpoint   address `json:"checkpoint,omitzero"`
	CheckpointID string  `json:"checkpoint_id,omitzero"`
}

func (t *Target) id() (string, error) {
	if t.Checkpoint.Namespace != "" {
		return "", fault.Invalid("checkpoint.checkpoint_ns", "this server can't start from or edit a checkpoint inside a subgraph")
	}
	return cmp.Or(t.Checkpoint.ID, t.CheckpointID), nil
}

type stateQuery struct {
	Checkpoint address  `json:"checkpoint,omitzero"`
	Subgraphs  bool     `json:"subgraphs,omitzero"`
	Select     []string `json:"select,omitzero"`
}

func (c *call) getState(*none) (written[wire.State], error) {
	deep, err := c.flag("subgraphs")
	if err != nil {
		return written[wire.State]{}, err
	}
	return c.readState(&stateQuery{address{ID: c.r.PathValue("checkpoint_id")}, deep, c.words("select")})
}

func (c *call) readState(in *stateQuery) (out written[wire.State], err error) {
	if err := checkSelect[wire.State](in.Select); err != nil {
		return out, err
	}
	state, err := c.state(in.Checkpoint, in.Subgraphs)
	if err != nil {
		return out, err
	}
	selected, err := project(state, in.Select)
	if err != nil {
		return out, err
	}
	return out, c.reply(http.StatusOK, selected)
}

func (c *call) state(at address, deep bool) (wire.State, error) {
	if at.Namespace == "" {
		snapshot, err := c.client.State(c.ctx, c.threadID, at.ID)
		if err != nil {
			return wire.State{}, err
		}
		return c.newState(nil, &snapshot, deep, metadataByRun{})
	}
	namespace := strings.Split(at.Namespace, "|")
	for snapshot, err := range c.client.History(c.ctx, c.threadID, "") {
		if err != nil {
			return wire.State{}, err
		}
		if inner := descend(&snapshot, namespace); inner != nil && (at.ID == "" || at.ID == inner.ID) {
			return c.newState(namespace, inner, deep, metadataByRun{})
		}
	}
	return wire.State{}, fault.NotFound("checkpoint in namespace", at.Namespace)
}

// metadataByRun spares a history the reading of a run for each of its checkpoints.
type metadataByRun map[string]rawjson.Object

// newState gives a checkpoint the metadata of the run that wrote it, for as
// long as that run is stored.
func (c *call) newState(namespace []string, s *runs.Snapshot, deep bool, known metadataByRun) (wire.State, error) {
	if _, read := known[s.RunID]; !read && s.RunID != "" {
		run, err := c.client.Run(c.ctx, "", s.RunID)
		switch {
		case err == nil:
			known[s.RunID] = runMetadata(run)
		case fault.Is(err):
			known[s.RunID] = nil
		default:
			return wire.State{}, err
		}
	}
	state, err := wire.NewState(c.threadID, namespace, s, deep)
	state.Metadata = rawjson.Merge(known[s.RunID], state.Metadata)
	return state, err
}

// descend returns the state of the subgraph at a namespace, or nil.
func descend(s *runs.Snapshot, namespace []string) *runs.Snapshot {
	for _, segment := range namespace {
		i := slices.IndexFunc(s.Tasks, func(t gyre.TaskState) bool { return segment == events.Segment(t.Node, t.ID) || segment == t.Node })
		if i < 0 {
			return nil
		}
		if s = runs.Subgraph(s.Tasks[i]); s == nil {
			return nil
		}
	}
	return s
}

type stateEdit struct {
	Target
	Values json.RawMessage `json:"values,omitzero"`
	Node   string          `json:"as_node,omitzero"`
	IfHead string          `json:"if_head,omitzero"` // Gyre's own
}

type edited struct {
	Checkpoint   wire.Checkpoint `json:"checkpoint"`
	Configurable wire.Checkpoint `json:"configurable"` // as the JavaScript client's types have it
}

func (c *call) editState(in *stateEdit) (edited, error) {
	at, err := in.id()
	if err != nil {
		return edited{}, err
	}
	in.Values = c.adaptValues("", c.threadID, in.Values)
	id, err := c.client.Edit(c.ctx, c.threadID, runs.Edit{Checkpoint: at, IfHead: in.IfHead, Node: in.Node, Values: in.Values})
	made := wire.Checkpoint{ThreadID: c.threadID, ID: &id}
	return edited{made, made}, err
}

type historyQuery struct {
	Limit      *int            `json:"limit,omitzero"`
	Before     json.RawMessage `json:"before,omitzero"` // an id, a checkpoint or a config
	Metadata   rawjson.Object  `json:"metadata,omitzero"`
	Checkpoint address         `json:"checkpoint,omitzero"`
	Select     []string        `json:"select,omitzero"`
}

func (q *historyQuery) before() (id string, err error) {
	named := q.Before
	for _, key := range []string{"configurable", "checkpoint_id"} {
		if inner := member(named, key); inner != nil {
			named = inner
		}
	}
	// RemoteGraph sends a checkpoint without an id for no limit.
	if !rawjson.Absent(named) && named[0] != '{' && codec.Unmarshal(named, &id) != nil {
		return "", fault.Invalid("before", "must be a checkpoint or its id")
	}
	return id, nil
}

func (c *call) getHistory(*none) (written[[]wire.State], error) {
	limit, err := c.number("limit")
	if err != nil {
		return written[[]wire.State]{}, err
	}
	return c.searchHistory(&historyQuery{Limit: limit, Before: rawjson.Quote(c.query.Get("before"))})
}

func (c *call) searchHistory(in *historyQuery) (out written[[]wire.State], err error) {
	page, err := c.page(Paging{Limit: in.Limit})
	if err != nil {
		return out, err
	}
	before, err := in.before()
	if err != nil {
		return out, err
	}
	if err := checkSelect[wire.State](in.Select); err != nil {
		return out, err
	}
	return out, c.replyEach(func(yield func(any, error) bool) {
		for state, err := range c.history(in.Checkpoint, before) {
			if err != nil {
				yield(nil, err)
				return
			}
			if !state.Metadata.Matches(in.Metadata) {
				continue
			}
			page.Limit--
			if !yield(project(state, in.Select)) || page.Limit == 0 {
				return
			}
		}
	})
}

// history lists a thread's checkpoints, or just the one at an address. Of a
// subgraph, only the newest can be read.
func (c *call) history(at address, before string) iter.Seq2[wire.State, error] {
	return func(yield func(wire.State, error) bool) {
		if at.ID != "" || at.Namespace != "" {
			if before == "" {
				yield(c.state(at, false))
			}
			return
		}
		known := metadataByRun{}
		for snapshot, err := range c.client.History(c.ctx, c.threadID, before) {
			if err != nil {
				yield(wire.State{}, err)
				return
			}
			if snapshot.ID != before && !yield(c.newState(nil, &snapshot, false, known)) {
				return
			}
		}
	}
}
