package runs

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/traceparent"
	"github.com/gyregraph/gyre/server/internal/catalog"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/rawjson"
)

// A Request is all that is stored to execute a run, in any process at any time.
// The names in the tags are the stored format.
type Request struct {
	// Assistant is an assistant's id, or a graph's name for its default one. A
	// request without Input needs none: it keeps that of its turn, with the settings.
	Assistant string `json:"assistant_id"`
	// Input begins a turn. Without it the thread goes on from where it stands.
	Input json.RawMessage `json:"input,omitzero"`
	// Checkpoint is where to start, if not at the head.
	Checkpoint string `json:"checkpoint_id,omitzero"`

	// Answers answer questions by their ids, and Answer the only one that waits.
	// When the run is accepted, the latter is added to the former.
	Answers rawjson.Object  `json:"answers,omitzero"`
	Answer  json.RawMessage `json:"answer,omitzero"`
	// Update is written to a thread that goes on, and the nodes in Goto run as well.
	Update json.RawMessage `json:"update,omitzero"`
	Goto   []string        `json:"goto,omitzero"`
	// Withdraw names a checkpoint. If the thread still waits there, its turn ends without what it waits for.
	Withdraw string `json:"withdraw,omitzero"`

	// Settings is what nodes read with [gyre.Setting].
	Settings rawjson.Object `json:"context,omitzero"`
	Config   catalog.Config `json:"config,omitzero"`
	Metadata rawjson.Object `json:"metadata,omitzero"`
	// BreakBefore and BreakAfter, unless nil, replace the graph's breakpoints.
	BreakBefore []string `json:"interrupt_before,omitzero"`
	BreakAfter  []string `json:"interrupt_after,omitzero"`
	WhenBusy    Strategy `json:"multitask_strategy,omitzero"`
	Webhook     string   `json:"webhook,omitzero"`

	// TaskEvents asks for an entry at the start and the end of each task.
	TaskEvents bool `json:"task_events,omitzero"`
	// Live says that a reader is waiting for each event.
	Live bool `json:"live,omitzero"`

	// The service sets these. Timer marks a run that it started because a deadline
	// or a sleep ended, or something reached the inbox. Scheduled marks a cron's.
	Timer     bool `json:"timer,omitzero"`
	Scheduled bool `json:"scheduled,omitzero"`
	// By is who asked for the run. Bounded says that its limits and breakpoints
	// can only tighten the graph's.
	By      Caller `json:"by,omitzero"`
	Bounded bool   `json:"bounded,omitzero"`
	// Delivered says that the answers went to the thread's inbox, and Trailing
	// that another run was under way then, which may well have used them.
	Delivered bool `json:"delivered,omitzero"`
	Trailing  bool `json:"trailing,omitzero"`
	// Behind says how far that other run had got.
	Behind Place `json:"behind,omitzero"`
	// Trace is that of the HTTP request, which the run goes on with.
	Trace traceparent.Headers `json:"trace,omitzero"`

	// Extra is what a front end keeps with the run, under names that no field
	// above has. The service only repeats it in the run's first event.
	Extra rawjson.Object `json:",embed"` //nolint:staticcheck // it does not know the JSON library's option
}

// AllNodes stands for every node among a request's breakpoints.
const AllNodes = "*"

// A Strategy says what a new run does to the unfinished ones of its thread.
type Strategy string

// The strategies.
const (
	Enqueue   Strategy = "enqueue"   // it waits for them; the default
	Reject    Strategy = "reject"    // it is refused with [ErrRejected]
	Interrupt Strategy = "interrupt" // they stop, and keep their finished steps
	Rollback  Strategy = "rollback"  // they stop, and all that they wrote is removed
)

// resumes reports whether the request answers a question.
func (r *Request) resumes() bool { return r.Answer != nil || len(r.Answers) > 0 }

// onlyAnswers reports whether the request answers, and changes nothing else.
func (r *Request) onlyAnswers() bool {
	return r.resumes() && rawjson.Absent(r.Update) && len(r.Goto) == 0
}

// isQueuedTurn reports whether the request would drop the thread's questions,
// and has not asked to displace what is there.
func (r *Request) isQueuedTurn() bool {
	drops := r.Input != nil || r.Checkpoint != ""
	return drops && r.WhenBusy != Interrupt && r.WhenBusy != Rollback
}

// onlyWakes reports whether the request runs just the tasks for which something
// has come, and leaves the others for someone to continue.
func (r *Request) onlyWakes() bool { return r.Timer || r.Trailing || r.Withdraw != "" }

func decodeRequest(data []byte) (Request, error) {
	var r Request
	if err := codec.Unmarshal(data, &r); err != nil {
		return Request{}, err
	}
	r.upgrade()
	return r, nil
}

// upgrade reads what format 1 said only in the terms of LangGraph's protocol.
func (r *Request) upgrade() {
	if command := rawjson.Members(r.Extra["command"]); command != nil {
		r.Answer = command["resume"]
		r.Update = command["update"]
		delete(r.Extra, "command")
	}
	var modes []string
	if codec.Unmarshal(r.Extra["stream_mode"], &modes) == nil {
		showsTasks := func(mode string) bool { return mode == "tasks" || mode == "debug" || mode == "events" }
		r.TaskEvents = r.TaskEvents || slices.ContainsFunc(modes, showsTasks)
	}
}

// prepare checks a request against its graph, and fills in what its assistant
// and the defaults say, or the turn that it continues unless that is nil.
// It returns the graph's name.
func (c *Client) prepare(ctx context.Context, r *Request, continued *turn) (string, error) {
	if err := c.service.checkOptions(r); err != nil {
		return "", err
	}
	c.sign(r, continued)
	assistant, err := c.assistantFor(ctx, r.Assistant, continued)
	if err != nil {
		return "", err
	}
	graph := c.service.catalog.Graph(assistant.Graph)
	if graph == nil {
		return "", fault.NotFound("graph", assistant.Graph)
	}
	if continued == nil || continued.Assistant != assistant.ID {
		r.Config = r.Config.Over(assistant.Config)
		r.Settings = rawjson.Merge(assistant.Settings, r.Settings)
	}
	if continued != nil && continued.graph == assistant.Graph {
		r.inherit(&continued.Request)
	}
	r.Assistant = assistant.ID
	r.Metadata = rawjson.Merge(assistant.Metadata, r.Metadata)
	r.WhenBusy = cmp.Or(r.WhenBusy, Enqueue)
	if rawjson.Absent(r.Input) {
		r.Input = nil
	}
	if err := r.checkValues(graph); err != nil {
		return "", err
	}
	return assistant.Graph, r.checkNodes(graph)
}

// checkOptions finds the mistakes that show without knowing the graph.
func (s *Service) checkOptions(r *Request) error {
	if err := fault.OneOf("WhenBusy", r.WhenBusy, Enqueue, Reject, Interrupt, Rollback); err != nil {
		return err
	}
	if err := r.Config.Check(); err != nil {
		return err
	}
	return s.webhooks.Check(r.Webhook)
}

func (r *Request) checkValues(graph *catalog.Graph) error {
	if _, err := r.settings(); err != nil {
		return err
	}
	if _, err := updateOf(graph, "Input", r.Input); err != nil {
		return err
	}
	_, err := updateOf(graph, "Update", r.Update)
	return err
}

// checkNodes checks the names of nodes, and spells out [AllNodes].
func (r *Request) checkNodes(graph *catalog.Graph) error {
	if len(r.Goto)+len(r.BreakBefore)+len(r.BreakAfter) == 0 {
		return nil
	}
	var nodes []string
	for _, node := range graph.Topology().Nodes {
		if node.Name != gyre.Start && node.Name != gyre.End {
			nodes = append(nodes, node.Name)
		}
	}
	r.Goto = slices.DeleteFunc(slices.Clone(r.Goto), func(name string) bool { return name == gyre.End })
	if slices.Contains(r.BreakBefore, AllNodes) {
		r.BreakBefore = nodes
	}
	if slices.Contains(r.BreakAfter, AllNodes) {
		r.BreakAfter = nodes
	}
	return cmp.Or(
		checkNames("Goto", r.Goto, nodes),
		checkNames("BreakBefore", r.BreakBefore, nodes),
		checkNames("BreakAfter", r.BreakAfter, nodes),
	)
}

func checkNames(field string, names, nodes []string) error {
	for _, name := range names {
		if !slices.Contains(nodes, name) {
			return fault.Invalid(field, "the graph has no node %q", name)
		}
	}
	return nil
}
