package events

import (
	"encoding/json"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
)

// A Position is a [gyre.Position] in JSON: all of a checkpoint but its state.
type Position struct {
	ID        string            `json:"id"` // empty for an empty thread
	Parent    string            `json:"parent,omitzero"`
	Step      int               `json:"step"`
	Source    checkpoint.Source `json:"source"`
	Time      time.Time         `json:"time"`
	Run       string            `json:"run,omitzero"`
	Next      []string          `json:"next,omitzero"`
	Tasks     []TaskState       `json:"tasks,omitzero"`
	Questions []Question        `json:"questions,omitzero"`
	Signals   []gyre.SignalWait `json:"signals,omitzero"`
	Due       time.Time         `json:"due,omitzero"`
}

// A TaskState is what is known of one task of a checkpoint's next step.
type TaskState struct {
	ID        string          `json:"id"`
	Node      string          `json:"node"`
	Attempts  int             `json:"attempts,omitzero"`
	Writes    json.RawMessage `json:"writes,omitzero"` // nil unless it is done
	Error     string          `json:"error,omitzero"`
	Questions []Question      `json:"questions,omitzero"`
	Subgraph  bool            `json:"subgraph,omitzero"` // it has checkpoints of its own
}

// PositionOf converts the engine's position.
func PositionOf(at *gyre.Position) (*Position, error) {
	position := &Position{
		ID:        at.ID,
		Parent:    at.Parent,
		Step:      at.Step,
		Source:    at.Source,
		Time:      at.Time.UTC(),
		Run:       at.RunID,
		Next:      at.Next,
		Questions: QuestionsOf(at.Questions),
		Signals:   at.Signals,
		Due:       at.Due.UTC(),
	}
	for _, t := range at.Tasks {
		task := TaskState{
			ID:        t.ID,
			Node:      t.Node,
			Attempts:  t.Attempts,
			Error:     t.Err,
			Questions: QuestionsOf(t.Questions),
			Subgraph:  t.Subgraph != nil,
		}
		if t.Done {
			writes, err := t.Writes.MarshalJSON()
			if err != nil {
				return nil, err
			}
			task.Writes = writes
		}
		position.Tasks = append(position.Tasks, task)
	}
	return position, nil
}
