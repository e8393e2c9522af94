package events

import (
	"encoding/json"
	"strings"

	"github.com/gyregraph/gyre/server/internal/rawjson"
)

// A Kind says what an entry tells, and so which of its fields are set.
type Kind string

// The kinds of entry.
const (
	Begin        Kind = "begin"      // Begin; once for each attempt
	Checkpoint   Kind = "checkpoint" // Position, State
	Values       Kind = "values"     // State
	TaskStart    Kind = "task"       // Task, and its input as State or else as Data
	TaskEnd      Kind = "result"     // Task, Result
	Update       Kind = "update"     // Task, and its writes as Data
	Token        Kind = "token"      // Task, Token
	Message      Kind = "message"    // Task, and the whole message as Data
	ToolStart    Kind = "call"       // Task, Call, and the arguments as Data
	ToolProgress Kind = "progress"   // Task, Call, Data
	ToolEnd      Kind = "return"     // Task, Call, and the result message as Data
	Custom       Kind = "custom"     // Task, Data
	End          Kind = "end"        // Outcome
)

// An Entry is one event of a run. Readers share it, so none may change or keep it.
type Entry struct {
	// Seq is its number among the thread's entries. Numbers rise, with gaps, and none is used twice.
	Seq int64  `json:"-"`
	Run string `json:"-"`

	Kind Kind  `json:"kind"`
	Time int64 `json:"time"` // in Unix milliseconds
	// Namespace leads to the graph that the entry is about or in, with a
	// [Segment] for each task on the way.
	Namespace []string `json:"ns,omitzero"`

	Task     Task            `json:"task,omitzero"`
	State    *State          `json:"-"`
	Data     json.RawMessage `json:"data,omitzero"`
	Begin    *Beginning      `json:"begin,omitzero"`
	Position *Position       `json:"position,omitzero"`
	Result   *Result         `json:"result,omitzero"`
	Token    *Piece          `json:"token,omitzero"`
	Call     *Call           `json:"call,omitzero"`
	Outcome  *Outcome        `json:"outcome,omitzero"`
}

// tellsOfStep reports whether the entry says that a step or a task is stored.
func (e *Entry) tellsOfStep() bool {
	return e.Kind == Checkpoint || e.Kind == Values || e.Kind == Update
}

// Input returns what a task was given, to be encoded as JSON.
func (e *Entry) Input() any {
	if e.State != nil {
		return e.State
	}
	return e.Data
}

// A Task is one run of a node.
type Task struct {
	Node string `json:"node"`
	ID   string `json:"id"`
	Step int    `json:"step"`
}

// Segment names a task within a namespace.
func Segment(node, taskID string) string { return node + ":" + taskID }

// A Beginning holds what a stream needs to know of a run.
type Beginning struct {
	Attempt   int      `json:"attempt"`
	Graph     string   `json:"graph"`
	Assistant string   `json:"assistant"`
	Tags      []string `json:"tags,omitzero"`
	Answered  []string `json:"answered,omitzero"` // the ids of the questions
	// Extra is what the front end that started the run keeps with it.
	Extra rawjson.Object `json:",embed"` //nolint:staticcheck // it does not know the JSON library's option
}

// A Result is how a task ended.
type Result struct {
	Output    json.RawMessage `json:"result"`
	Error     *string         `json:"error"`
	Questions []Question      `json:"interrupts"`
	Attempts  int             `json:"attempts,omitzero"`
}

// A Piece is part of one block of a model's reply.
type Piece struct {
	Message string `json:"message"`
	Index   int    `json:"index,omitzero"`
	// Text is the block's next text, reasoning or arguments.
	Text      string `json:"text,omitzero"`
	Reasoning bool   `json:"reasoning,omitzero"`
	Call      *Call  `json:"call,omitzero"`
}

// A Call names a tool call.
type Call struct {
	ID    string `json:"id,omitzero"`
	Name  string `json:"name,omitzero"`
	Error string `json:"error,omitzero"`
}

// NodeOf drops the task's id from a [Segment].
func NodeOf(segment string) string {
	if colon := strings.LastIndexByte(segment, ':'); colon >= 0 {
		return segment[:colon]
	}
	return segment
}
