package inspect

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/engine"
	"github.com/gyregraph/gyre/internal/threadlog"
	"github.com/gyregraph/gyre/server/internal/catalog"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/rawjson"
	"github.com/gyregraph/gyre/server/internal/runs"
)

// A TracedStep is the step after a checkpoint, as the thread's log has it. It leaves
// out what was private when it was stored, and what the graph calls private today.
type TracedStep struct {
	Checkpoint string `json:"checkpoint_id"`
	// Edit holds the writes of the edit that made the checkpoint, if one did.
	Edit  []TracedWrite `json:"edit,omitempty"`
	Tasks []TracedTask  `json:"tasks"`
}

// A TracedTask is a task of a step, or a task, tool or graph that one called.
type TracedTask struct {
	Name string `json:"name"`
	// Status is "done", "failed", "waiting" or "pending".
	Status string `json:"status"`
	// Input is what was sent to it.
	Input  json.RawMessage `json:"input,omitzero"`
	Writes []TracedWrite   `json:"writes,omitempty"`
	// Errors holds that of each attempt that failed, oldest first.
	Errors []string `json:"errors,omitempty"`
	// Calls holds TracedTasks, and Steps the TracedSteps of a subgraph. They are
	// of type any since the API's description can't hold a recursive type.
	Calls []any `json:"calls,omitempty"`
	Steps []any `json:"steps,omitempty"`
}

// A TracedWrite is a change to a field, before its reducer ran.
type TracedWrite = threadlog.Write

// Trace reads what the tasks did in the step after a checkpoint.
func (in *Inspector) Trace(ctx context.Context, c *runs.Client, thread, checkpoint string) (TracedStep, error) {
	step, graph, err := in.trace(ctx, c, thread, checkpoint)
	if err != nil {
		return TracedStep{}, err
	}
	t := tracer{client: c, thread: thread, program: in.Catalog.Program(graph.Name())}
	return t.step(step, new(graph.Topology())), nil
}

// SubgraphState reads a subgraph's state at one of the checkpoints in a trace.
func (in *Inspector) SubgraphState(ctx context.Context, c *runs.Client, thread, checkpoint, inner string) (rawjson.Object, error) {
	step, graph, err := in.trace(ctx, c, thread, checkpoint)
	if err != nil {
		return nil, err
	}
	found, hidden := findStep(step, new(graph.Topology()), inner)
	if found == nil {
		return nil, fault.NotFound("checkpoint", inner)
	}
	values, err := threadlog.SubgraphValues(ctx, in.Saver, thread, checkpoint, found.Checkpoint.ID)
	maps.DeleteFunc(values, func(field string, _ json.RawMessage) bool { return slices.Contains(hidden, field) })
	return values, orNotFound(err, checkpoint)
}

func (in *Inspector) trace(ctx context.Context, c *runs.Client, thread, checkpoint string) (*threadlog.StepTrace, *catalog.Graph, error) {
	t, err := c.Thread(ctx, thread)
	if err != nil {
		return nil, nil, err
	}
	graph := in.Catalog.Graph(t.Graph)
	if graph == nil {
		return nil, nil, fault.NotFound("graph", t.Graph)
	}
	step, err := threadlog.Trace(ctx, in.Saver, t.ID, checkpoint)
	return step, graph, orNotFound(err, checkpoint)
}

func orNotFound(err error, checkpoint string) error {
	if errors.Is(err, gyre.ErrNotFound) {
		return fault.NotFound("checkpoint", checkpoint)
	}
	return err
}

// subgraphAt returns the subgraph that is a graph's node. That of any other task has only
// the private fields of the graph around it, whose names a called graph is likely to share.
func subgraphAt(graph *gyre.Topology, node string) *gyre.Topology {
	for _, n := range graph.Nodes {
		if n.Name == node && n.Subgraph != nil {
			return n.Subgraph
		}
	}
	return &gyre.Topology{Private: graph.Private}
}

// findStep returns the step after a checkpoint at or below step, and its private fields.
func findStep(step *threadlog.StepTrace, graph *gyre.Topology, checkpoint string) (*threadlog.StepTrace, []string) {
	if step.Checkpoint.ID.String() == checkpoint {
		return step, slices.Concat(step.Private, graph.Private)
	}
	for queue := slices.Clone(step.Tasks); len(queue) > 0; queue = queue[1:] {
		task := queue[0]
		queue = append(queue, task.Calls...)
		for _, inner := range task.Steps {
			if found, hidden := findStep(inner, subgraphAt(graph, task.Name), checkpoint); found != nil {
				return found, hidden
			}
		}
	}
	return nil, nil
}

// A tracer shows the traces of one thread as a caller may see them.
type tracer struct {
	client  *runs.Client
	thread  string
	program *engine.Program
}

func (t tracer) step(step *threadlog.StepTrace, graph *gyre.Topology) TracedStep {
	hidden := slices.Concat(step.Private, graph.Private)
	shown := TracedStep{
		Checkpoint: step.Checkpoint.ID.String(),
		Edit:       publicWrites(step.Checkpoint.Edit, hidden),
		Tasks:      make([]TracedTask, len(step.Tasks)),
	}
	for i, task := range step.Tasks {
		shown.Tasks[i] = t.task(task, graph, hidden)
	}
	return shown
}

func (t tracer) task(task *threadlog.TaskTrace, graph *gyre.Topology, hidden []string) TracedTask {
	shown := TracedTask{
		Name:   task.Name,
		Status: statusOf(task),
		Writes: publicWrites(task.Writes, hidden),
		Calls:  t.calls(task.Calls, graph, hidden),
	}
	for _, text := range task.Errors {
		shown.Errors = append(shown.Errors, t.client.ShowError(t.thread, text))
	}
	if task.Input == nil && task.Steps == nil {
		return shown
	}
	subgraph := subgraphAt(graph, task.Name)
	hiddenInInput := slices.Concat(hidden, subgraph.Private)
	for _, step := range task.Steps {
		shown.Steps = append(shown.Steps, t.step(step, subgraph))
	}
	if len(task.Steps) > 0 {
		hiddenInInput = append(hiddenInInput, task.Steps[0].Private...)
	}
	if !t.program.HasPrivateItems(task.Name) {
		shown.Input = rawjson.Without(task.Input, func(field string) bool { return slices.Contains(hiddenInInput, field) })
	}
	return shown
}

// calls passes over the calls that have no name. They are those of middleware,
// and hold results as they were before any redaction.
func (t tracer) calls(calls []*threadlog.TaskTrace, graph *gyre.Topology, hidden []string) (shown []any) {
	for _, call := range calls {
		if call.Name == "" {
			shown = append(shown, t.calls(call.Calls, graph, hidden)...)
		} else {
			shown = append(shown, t.task(call, graph, hidden))
		}
	}
	return shown
}

func statusOf(task *threadlog.TaskTrace) string {
	switch task.Latest {
	case threadlog.Done:
		return "done"
	case threadlog.Failed:
		return "failed"
	case threadlog.Asked:
		return "waiting"
	}
	// A task that only holds others stands as they do.
	inside := task.Calls
	if n := len(task.Steps); n > 0 {
		inside = task.Steps[n-1].Tasks
		if len(inside) == 0 {
			return "done"
		}
	}
	status := "pending"
	for _, inner := range inside {
		switch statusOf(inner) {
		case "waiting":
			return "waiting"
		case "failed":
			if len(task.Steps) > 0 {
				status = "failed"
			}
		}
	}
	return status
}

func publicWrites(writes []threadlog.Write, hidden []string) []TracedWrite {
	return slices.DeleteFunc(slices.Clone(writes), func(w threadlog.Write) bool { return slices.Contains(hidden, w.Field) })
}
