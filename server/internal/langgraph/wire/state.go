package wire

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/server/internal/events"
	"github.com/gyregraph/gyre/server/internal/rawjson"
	"github.com/gyregraph/gyre/server/internal/runs"
)

// State is a checkpoint as clients see it.
type State struct {
	Values     Values            `json:"values"`
	Next       []string          `json:"next"`
	Tasks      []Task            `json:"tasks"`
	Interrupts []Interrupt       `json:"interrupts"`
	Metadata   rawjson.Object    `json:"metadata"`
	CreatedAt  *time.Time        `json:"created_at"`
	Checkpoint Checkpoint        `json:"checkpoint"`
	Parent     *Checkpoint       `json:"parent_checkpoint"`
	Due        time.Time         `json:"due,omitzero"`
	Signals    []gyre.SignalWait `json:"signals,omitzero"`
	// By made the edit or the post that the checkpoint holds.
	By      string     `json:"by,omitzero"`
	Answers []Answered `json:"answers,omitzero"`
}

// Values is a state, which is encoded only as it is sent.
type Values struct{ *runs.State }

// JSONSchema allows any JSON, since an entrypoint's state is its output.
func (Values) JSONSchema() *jsonschema.Schema { return &jsonschema.Schema{} }

// Checkpoint is the address of a checkpoint, or of a task's subgraph.
type Checkpoint struct {
	ThreadID  string         `json:"thread_id,omitzero"`
	Namespace string         `json:"checkpoint_ns"`
	ID        *string        `json:"checkpoint_id"`
	Map       rawjson.Object `json:"checkpoint_map"`
}

// Task is one task of a checkpoint.
type Task struct {
	ID         string          `json:"id"`
	Name       string          `json:"name"`
	Error      *string         `json:"error"`
	Interrupts []Interrupt     `json:"interrupts"`
	Result     json.RawMessage `json:"result"`
	Attempts   int             `json:"attempts,omitzero"`
	Checkpoint *Checkpoint     `json:"checkpoint"`
	State      any             `json:"state"` // a State
}

// Interrupt is a question.
type Interrupt struct {
	ID             string          `json:"id"`
	Value          json.RawMessage `json:"value"`
	Schema         json.RawMessage `json:"schema,omitzero"`
	ResponseSchema json.RawMessage `json:"response_schema,omitzero"` // LangGraph's name for Schema
	Deadline       time.Time       `json:"deadline,omitzero"`
	Refused        string          `json:"refused,omitzero"` // why its last answer could not be used
	Role           string          `json:"role,omitzero"`    // that alone may answer
	Asked          time.Time       `json:"asked_at,omitzero"`
	Namespace      []string        `json:"namespace,omitzero"`
}

// Answered says who answered a question of a checkpoint's next step, and when.
type Answered struct {
	ID       string          `json:"interrupt_id"`
	Response json.RawMessage `json:"response"`
	By       string          `json:"by,omitzero"`
	Time     time.Time       `json:"answered_at,omitzero"`
}

// IsInterruptID reports whether text has the form of a question's id.
func IsInterruptID(text string) bool {
	return len(text) == 32 && strings.Trim(text, "0123456789abcdef") == ""
}

// Interrupts converts questions. The result is never nil.
func Interrupts(questions []events.Question) []Interrupt { return TaskInterrupts(questions, questions) }

// TaskInterrupts converts one task's questions, which are among all that wait.
func TaskInterrupts(questions, all []events.Question) []Interrupt {
	first := firstApproval(all)
	interrupts := make([]Interrupt, len(questions))
	for i, q := range questions {
		interrupts[i] = Interrupt{ID: q.ID, Schema: q.Schema, Deadline: q.Deadline, Refused: q.Refused, Namespace: q.Namespace}
		interrupts[i].Value = withReview(&q, q.ID == first)
		interrupts[i].Role = q.Role
		interrupts[i].Asked = q.Asked
		if len(q.Schema) > 0 && q.Schema[0] == '{' {
			interrupts[i].ResponseSchema = q.Schema
		}
	}
	return interrupts
}

// NewState converts the snapshot of the graph at a namespace. With deep, tasks
// carry the states of their subgraphs and not just the addresses.
func NewState(thread string, namespace []string, s *runs.Snapshot, deep bool) (State, error) {
	position, err := events.PositionOf(&s.Position)
	if err != nil {
		return State{}, err
	}
	state := StateAt(thread, namespace, position)
	state.Values = Values{s.State}
	state.By = s.By
	for _, a := range s.Answered {
		state.Answers = append(state.Answers, Answered{ID: a.ID, Response: a.Answer, By: a.By, Time: a.Time.UTC()})
	}
	for i, task := range s.Tasks {
		inner := runs.Subgraph(task)
		if !deep || inner == nil {
			continue
		}
		state.Tasks[i].State, err = NewState(thread, within(namespace, task.Node, task.ID), inner, true)
		if err != nil {
			return State{}, err
		}
	}
	return state, nil
}

// StateAt converts the position of the graph at a namespace. The result has no values.
func StateAt(thread string, namespace []string, at *events.Position) State {
	state := State{
		Metadata:   rawjson.Object{},
		Next:       append([]string{}, at.Next...),
		Tasks:      make([]Task, len(at.Tasks)),
		Interrupts: Interrupts(at.Questions),
		Checkpoint: address(thread, namespace, at.ID),
		Due:        at.Due,
		Signals:    at.Signals,
	}
	if at.ID != "" {
		state.CreatedAt = &at.Time
		state.Metadata["source"] = rawjson.Quote(string(at.Source))
		state.Metadata["step"] = strconv.AppendInt(nil, int64(at.Step), 10)
		state.Metadata["thread_id"] = rawjson.Quote(thread)
	}
	if at.Run != "" {
		state.Metadata["run_id"] = rawjson.Quote(at.Run)
	}
	if at.Parent != "" {
		state.Parent = new(address(thread, namespace, at.Parent))
	}
	for i, t := range at.Tasks {
		task := Task{ID: t.ID, Name: t.Node, Interrupts: TaskInterrupts(t.Questions, at.Questions), Result: t.Writes, Attempts: t.Attempts}
		if t.Error != "" {
			task.Error = &t.Error
		}
		if t.Subgraph {
			task.Checkpoint = new(address(thread, within(namespace, t.Node, t.ID), ""))
		}
		state.Tasks[i] = task
	}
	return state
}

// within returns the namespace inside a task.
func within(namespace []string, node, taskID string) []string {
	return append(slices.Clip(namespace), events.Segment(node, taskID))
}

func address(thread string, namespace []string, id string) Checkpoint {
	c := Checkpoint{ThreadID: thread, Namespace: strings.Join(namespace, "|")}
	if id != "" {
		c.ID = &id
	}
	return c
}
