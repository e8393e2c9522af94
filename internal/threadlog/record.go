package threadlog

import (
	"encoding/json"
	"strconv"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
)

// Format is the version of the records that are written. Earlier ones are read too.
const Format = 2

// A Record is the content of one row.
type Record struct {
	Seq int64 `json:"seq"`
	// Run is the id of the run that wrote it, if that had one.
	Run string `json:"run,omitzero"`
	// Notes tell of the step that was under way before Checkpoint.
	Notes      []Note      `json:"notes,omitempty"`
	Checkpoint *Checkpoint `json:"checkpoint,omitzero"`
}

// atRoot reports whether the record holds a checkpoint of the root graph.
func (r *Record) atRoot() bool { return r.Checkpoint != nil && len(r.Checkpoint.Path) == 0 }

// A Checkpoint is a graph's position between two steps.
type Checkpoint struct {
	// Path is the address of the task that hosts the graph; the root has none.
	Path   []string          `json:"path,omitempty"`
	ID     ID                `json:"id"`
	Parent ID                `json:"parent,omitzero"`
	Step   int               `json:"step"`
	Source checkpoint.Source `json:"source"`
	Micros int64             `json:"time"` // since the Unix epoch

	// The state is Base, or else the parent's after Effects.
	Base    *Base    `json:"base,omitzero"`
	Effects []Effect `json:"effects,omitempty"`
	// Edit holds the writes of the edit that made this checkpoint.
	Edit []Write `json:"edit,omitempty"`
	// By is the identity of whoever made that edit, if they had one.
	By string `json:"by,omitzero"`
	// Ran names the nodes of the last finished step, and As the node that the
	// last edit since then stood for.
	Ran []string `json:"ran,omitempty"`
	As  string   `json:"as,omitzero"`

	Next []Task `json:"next,omitempty"`
	// Input holds the writes of the start task, when that is next.
	Input []Write `json:"input,omitempty"`
	// Held names the deferred nodes that wait for all other work to end.
	Held  []string `json:"held,omitempty"`
	Joins []Join   `json:"joins,omitempty"`
}

// Time returns when the checkpoint was made.
func (c *Checkpoint) Time() time.Time { return time.UnixMicro(c.Micros) }

// Key returns the address of the i-th task of Next within its step.
func (c *Checkpoint) Key(i int) string {
	if key := c.Next[i].Key; key != 0 {
		return strconv.Itoa(key - 1)
	}
	return strconv.Itoa(i)
}

// needsParent reports whether the checkpoint can only be loaded on top of its parent.
func (c *Checkpoint) needsParent() bool { return c.Base == nil || c.carries() }

// carries reports whether some tasks go on from an earlier checkpoint.
func (c *Checkpoint) carries() bool {
	for i := range c.Next {
		if !c.Next[i].Origin.IsZero() {
			return true
		}
	}
	return false
}

// A Base is a whole state.
type Base struct {
	Values map[string]json.RawMessage `json:"values,omitempty"`
	// Inherit names fields that have the enclosing graph's value.
	Inherit []string `json:"inherit,omitempty"`
	// Private names fields that are never shown to the graph's callers.
	Private []string `json:"private,omitempty"`
	// Version is the state's, as declared with the graph's upgrade hook.
	Version int `json:"version,omitzero"`
	// Shape is the JSON of a [Shape]. Format 1 has none.
	Shape json.RawMessage `json:"shape,omitzero"`
}

// A Shape is what a later or an earlier release of a graph must know of the one
// that stored a base.
type Shape struct {
	// Renamed maps the former name of each renamed field to its present one.
	Renamed map[string]string `json:"renamed,omitempty"`
	// Joins holds the graph's joins, with all their sources missing.
	Joins []Join `json:"joins,omitempty"`
}

// An Effect is what a step did to a field, after reducers ran.
type Effect struct {
	Field string `json:"field"`
	Op    Op     `json:"op"`
	At    int    `json:"at,omitzero"`
	Drop  int    `json:"drop,omitzero"`
	Payload
}

// An Op is a kind of effect.
type Op string

// The kinds of effect.
const (
	OpSet    Op = "set"    // the value is the field's
	OpSplice Op = "splice" // its items replace Drop items from At on
	OpPut    Op = "put"    // its members are added or replaced
	OpDelete Op = "delete" // the members that it names are removed
)

// A Payload is a value, or where that value is stored already. Loading fills
// in Value.
type Payload struct {
	Value json.RawMessage `json:"value,omitzero"`
	// From is the key of a task of the parent checkpoint, FromInput or FromEdit.
	From string `json:"from,omitzero"`
	// Index is a position in that source: among its writes for an effect, and
	// among its routes for a task.
	Index int `json:"index,omitzero"`
}

// Sources of a payload other than a task's result.
const (
	FromInput = "input" // the parent checkpoint's Input
	FromEdit  = "edit"  // this checkpoint's Edit
)

// A Task is one execution of a node in the next step.
type Task struct {
	Node string `json:"node"`
	// By names the node that scheduled it, unless Ran says so or several did.
	By string `json:"by,omitzero"`
	// Key is one more than the task's address, where that is not its position.
	Key int `json:"key,omitzero"`
	// Origin is the earlier checkpoint whose task this one goes on with.
	Origin ID `json:"origin,omitzero"`
	// Payload is the input of a sent task.
	Payload
}

// A Join is a waiting edge of which some sources have finished.
type Join struct {
	To      string   `json:"to"`
	Arrived []string `json:"arrived"`
	Missing []string `json:"missing,omitempty"`
}

// A Write is a change to a field, before its reducer ran.
type Write struct {
	Field     string          `json:"field"`
	Value     json.RawMessage `json:"value"`
	Overwrite bool            `json:"overwrite,omitzero"`
}

// A Route is a destination that a task chose.
type Route struct {
	Node string `json:"node"`
	// Input is set for a send.
	Input json.RawMessage `json:"input,omitzero"`
	// Parent is set for a node of the enclosing graph.
	Parent bool `json:"parent,omitzero"`
}
