package runs

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/server/internal/catalog"
	"github.com/gyregraph/gyre/server/internal/wire"
)

// A Request is all that is stored to execute a run, in any process at any time.
type Request struct {
	wire.RunOptions
	Command    *wire.Command `json:"command,omitzero"`
	Checkpoint string        `json:"checkpoint_id,omitzero"`

	Answers wire.Object `json:"answers,omitzero"` // Command.Resume, by question
	Goto    []string    `json:"goto,omitzero"`    // Command.Goto
	Live    bool        `json:"live,omitzero"`    // a client is waiting for each event
	Timer   bool        `json:"timer,omitzero"`   // a deadline or a sleep started it
}

// Prepare checks a request against its graph and fills in its assistant's
// settings. It returns the graph's name.
func (s *Service) Prepare(ctx context.Context, owner string, r *Request) (string, error) {
	if r.AssistantID == "" {
		return "", wire.Invalid("assistant_id", "is required")
	}
	if err := cmp.Or(r.Check(), s.checkWebhook(r.Webhook)); err != nil {
		return "", err
	}
	assistant, graph, err := s.Catalog.Resolve(ctx, owner, r.AssistantID)
	if err != nil {
		return "", err
	}
	r.AssistantID = assistant.ID
	r.Config = r.Config.Over(assistant.Config)
	r.Context = wire.Merge(assistant.Context, r.Context)
	r.Metadata = wire.Merge(assistant.Metadata, r.Metadata)
	r.MultitaskStrategy = cmp.Or(r.MultitaskStrategy, wire.Enqueue)
	r.Checkpoint = cmp.Or(r.Checkpoint, r.Config.Configurable.Text("checkpoint_id"))
	if len(r.StreamMode) == 0 {
		r.StreamMode = wire.Words{"values"}
	}
	_, err = r.settings()
	return assistant.GraphID, cmp.Or(
		err,
		r.checkInput(graph),
		checkNodes(graph, "interrupt_before", &r.InterruptBefore),
		checkNodes(graph, "interrupt_after", &r.InterruptAfter),
	)
}

func (r *Request) checkInput(graph *catalog.Graph) error {
	c := r.Command
	// useStream sends an empty input along with a command.
	if wire.Absent(r.Input) || c != nil && isEmptyObject(r.Input) {
		r.Input = nil
	}
	if c == nil {
		_, err := write(graph, "input", r.Input)
		return err
	}
	if r.Input != nil {
		return wire.Invalid("input", "can't be given with a command: use command.update")
	}
	if !wire.Absent(c.Goto) && codec.Unmarshal(c.Goto, (*wire.Words)(&r.Goto)) != nil {
		return wire.Invalid("command.goto", "must name nodes: sends are not supported by this server")
	}
	c.Update = fromPairs(c.Update)
	_, err := write(graph, "command.update", c.Update)
	return cmp.Or(err, checkNodes(graph, "command.goto", (*wire.Words)(&r.Goto)))
}

// fromPairs makes an object of an update that is written as [[field, value], ...].
// Anything else, such as pairs that name a field twice, is left for the graph to refuse.
func fromPairs(update json.RawMessage) json.RawMessage {
	var pairs [][]json.RawMessage
	if codec.Unmarshal(update, &pairs) != nil || pairs == nil {
		return update
	}
	object := wire.Object{}
	for _, pair := range pairs {
		var field string
		if len(pair) != 2 || codec.Unmarshal(pair[0], &field) != nil || object[field] != nil {
			return update
		}
		object[field] = pair[1]
	}
	update, _ = codec.Marshal(object) // its members were just decoded
	return update
}

func isEmptyObject(data json.RawMessage) bool {
	var object wire.Object
	return codec.Unmarshal(data, &object) == nil && len(object) == 0
}

// write returns the update that writes the values, or nil if they are absent.
func write(graph *catalog.Graph, field string, values json.RawMessage) (func(*json.RawMessage) gyre.Update, error) {
	if wire.Absent(values) {
		return nil, nil //nolint:nilnil // no update is how a thread continues
	}
	update, err := graph.Input(values)
	if err != nil {
		return nil, wire.Invalid(field, "%s", strings.TrimPrefix(err.Error(), gyre.ErrInput.Error()+": "))
	}
	return update, nil
}

// checkNodes checks names of nodes, and spells out "*".
func checkNodes(graph *catalog.Graph, field string, names *wire.Words) error {
	if len(*names) == 0 {
		return nil
	}
	var nodes []string
	for _, node := range graph.Topology().Nodes {
		if node.Name != gyre.Start && node.Name != gyre.End {
			nodes = append(nodes, node.Name)
		}
	}
	if field == "command.goto" {
		*names = slices.DeleteFunc(*names, func(name string) bool { return name == gyre.End })
	} else if slices.Contains(*names, "*") {
		*names = nodes
	}
	for _, name := range *names {
		if !slices.Contains(nodes, name) {
			return wire.Invalid(field, "the graph has no node %q", name)
		}
	}
	return nil
}
