package events

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/server/internal/rawjson"
)

// This file reads what format 1 stored in the shapes of LangGraph's protocol.

var format1Failures = map[string]FailureKind{
	"Error":                 OtherFailure,
	"GraphRecursionError":   StepLimit,
	"UnknownInterruptError": NoQuestion,
	"InvalidUpdateError":    BadUpdate,
}

// UnmarshalText also reads the names of format 1.
func (k *FailureKind) UnmarshalText(text []byte) error {
	*k = cmp.Or(format1Failures[string(text)], FailureKind(text))
	return nil
}

// A format1Snapshot is what a checkpoint's entry had in place of a [Position].
type format1Snapshot struct {
	Checkpoint format1Address `json:"checkpoint"`
	Parent     format1Address `json:"parent_checkpoint"`
	Created    time.Time      `json:"created_at"`
	Next       []string       `json:"next"`
	Questions  []Question     `json:"interrupts"`
	Due        time.Time      `json:"due"`
	Metadata   struct {
		Source checkpoint.Source `json:"source"`
		Step   int               `json:"step"`
		Run    string            `json:"run_id"`
	} `json:"metadata"`
	Tasks []struct {
		ID        string          `json:"id"`
		Node      string          `json:"name"`
		Error     string          `json:"error"`
		Questions []Question      `json:"interrupts"`
		Writes    json.RawMessage `json:"result"`
		Attempts  int             `json:"attempts"`
		Subgraph  *format1Address `json:"checkpoint"`
	} `json:"tasks"`
}

type format1Address struct {
	ID string `json:"checkpoint_id"`
}

func (s *format1Snapshot) position() *Position {
	position := &Position{
		ID:        s.Checkpoint.ID,
		Parent:    s.Parent.ID,
		Step:      s.Metadata.Step,
		Source:    s.Metadata.Source,
		Time:      s.Created,
		Run:       s.Metadata.Run,
		Next:      s.Next,
		Questions: s.Questions,
		Due:       s.Due,
	}
	for _, t := range s.Tasks {
		task := TaskState{ID: t.ID, Node: t.Node, Attempts: t.Attempts, Error: t.Error, Questions: t.Questions, Subgraph: t.Subgraph != nil}
		if !rawjson.Absent(t.Writes) {
			task.Writes = t.Writes
		}
		position.Tasks = append(position.Tasks, task)
	}
	return position
}
