package langgraph

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/rawjson"
	"github.com/gyregraph/gyre/server/internal/runs"
)

type superstep struct {
	Updates []stepUpdate `json:"updates"`
}

type stepUpdate struct {
	Values  json.RawMessage `json:"values,omitzero"`
	Node    string          `json:"as_node"`
	Command json.RawMessage `json:"command,omitzero"`
}

func (*superstep) batched()  {}
func (*stepUpdate) batched() {}

func (in *threadCreation) edits() ([]runs.Edit, error) {
	var edits []runs.Edit
	for i, step := range in.Supersteps {
		field := fmt.Sprintf("supersteps.%d.updates", i)
		if len(step.Updates) != 1 {
			return nil, fault.Invalid(field, "this server takes exactly one update in each superstep")
		}
		if !rawjson.Absent(step.Updates[0].Command) {
			return nil, unsupported(field + ".0.command")
		}
		edits = append(edits, runs.Edit{Node: step.Updates[0].Node, Values: step.Updates[0].Values})
	}
	// Input is a step of its own in LangGraph, and is written only by the start step after it.
	for i := len(edits) - 1; i >= 0; i-- {
		if edits[i].Node != "__input__" {
			continue
		}
		edits[i].Node = gyre.Start
		if i+1 < len(edits) && edits[i+1].Node == gyre.Start {
			edits = slices.Delete(edits, i, i+1)
		}
	}
	return edits, nil
}
