package wire

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gyregraph/gyre"
)

// Snapshot is a checkpoint as the engine shows it to the server.
type Snapshot = gyre.Snapshot[json.RawMessage]

// State is a checkpoint as clients see it.
type State struct {
	Values     json.RawMessage `json:"values,omitzero"`
	Next       []string        `json:"next"`
	Tasks      []Task          `json:"tasks"`
	Interrupts []Interrupt     `json:"interrupts"`
	Metadata   Object          `json:"metadata"`
	CreatedAt  *time.Time      `json:"created_at"`
	Checkpoint Checkpoint      `json:"checkpoint"`
	Parent     *Checkpoint     `json:"parent_checkpoint"`
	Due        time.Time       `json:"due,omitzero"`
}

// Checkpoint is the address of a checkpoint, or of a task's subgraph.
type Checkpoint struct {
	ThreadID  string  `json:"thread_id,omitzero"`
	Namespace string  `json:"checkpoint_ns"`
	ID        *string `json:"checkpoint_id"`
	Map       Object  `json:"checkpoint_map"`
}

// Task is one task of a checkpoint.
type Task struct {
	ID         string      `json:"id"`
	Name       string      `json:"name"`
	Error      *string     `json:"error"`
	Interrupts []Interrupt `json:"interrupts"`
	Result     any         `json:"result"`
	Attempts   int         `json:"attempts,omitzero"`
	Checkpoint *Checkpoint `json:"checkpoint"`
	State      any         `json:"state"` // a State
}

// Interrupt is a question.
type Interrupt struct {
	ID             string          `json:"id"`
	Value          json.RawMessage `json:"value"`
	Schema         json.RawMessage `json:"schema,omitzero"`
	ResponseSchema json.RawMessage `json:"response_schema,omitzero"` // LangGraph's name for Schema
	Deadline       time.Time       `json:"deadline,omitzero"`
	Namespace      []string        `json:"namespace,omitzero"`
}

// IsInterruptID reports whether text has the form of a question's id.
func IsInterruptID(text string) bool {
	return len(text) == 32 && strings.Trim(text, "0123456789abcdef") == ""
}

// Interrupts converts questions. The result is never nil.
func Interrupts(questions []gyre.Question) []Interrupt {
	interrupts := make([]Interrupt, len(questions))
	for i, q := range questions {
		interrupts[i] = Interrupt{ID: q.ID, Value: q.Value, Schema: q.Schema, Deadline: q.Deadline.UTC()}
		if len(q.Schema) > 0 && q.Schema[0] == '{' {
			interrupts[i].ResponseSchema = q.Schema
		}
	}
	return interrupts
}

// Segment names a task within a namespace.
func Segment(node, taskID string) string { return node + ":" + taskID }

// Subgraph returns the state inside a task, or nil.
func Subgraph(task gyre.TaskState) *Snapshot {
	inner, _ := task.Subgraph.(*Snapshot)
	return inner
}

// Values returns a snapshot's state, which is {} for a thread that has none.
func Values(s *Snapshot) json.RawMessage { return OrEmpty(s.State) }

// OrEmpty replaces no state, as of an entrypoint that has yet to return, with {}.
func OrEmpty(state json.RawMessage) json.RawMessage {
	if Absent(state) {
		return json.RawMessage("{}")
	}
	return state
}

// NewState converts the snapshot of the graph at a namespace. With deep, tasks
// carry the states of their subgraphs and not just the addresses.
func NewState(thread string, namespace []string, s *Snapshot, deep bool) State {
	state := State{
		Values:     Values(s),
		Metadata:   Object{},
		Next:       append([]string{}, s.Next...),
		Tasks:      make([]Task, len(s.Tasks)),
		Interrupts: Interrupts(s.Questions),
		Checkpoint: address(thread, namespace, s.ID),
		Due:        s.Due.UTC(),
	}
	if s.ID != "" {
		state.CreatedAt = new(s.Time.UTC())
		state.Metadata = Object{
			"source": Quote(string(s.Source)), "step": strconv.AppendInt(nil, int64(s.Step), 10), "thread_id": Quote(thread),
		}
		if s.RunID != "" {
			state.Metadata["run_id"] = Quote(s.RunID)
		}
	}
	if s.Parent != "" {
		state.Parent = new(address(thread, namespace, s.Parent))
	}
	for i, t := range s.Tasks {
		task := Task{ID: t.ID, Name: t.Node, Interrupts: Interrupts(t.Questions), Attempts: t.Attempts}
		if t.Err != "" {
			task.Error = &t.Err
		}
		if t.Done {
			task.Result = t.Writes
		}
		if inner := Subgraph(t); inner != nil {
			within := append(slices.Clip(namespace), Segment(t.Node, t.ID))
			task.Checkpoint = new(address(thread, within, ""))
			if deep {
				task.State = NewState(thread, within, inner, true)
			}
		}
		state.Tasks[i] = task
	}
	return state
}

func address(thread string, namespace []string, id string) Checkpoint {
	c := Checkpoint{ThreadID: thread, Namespace: strings.Join(namespace, "|")}
	if id != "" {
		c.ID = &id
	}
	return c
}
