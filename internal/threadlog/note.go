package threadlog

import (
	"encoding/json"
	"strconv"
	"time"
)

// A Note is one entry in the journal of a step.
type Note struct {
	Kind Kind `json:"kind"`
	// Path is the address of a task: a key in the root's step, then the keys
	// of the calls, and of the tasks of subgraphs, that lead to it.
	Path []string `json:"path,omitempty"`
	// Order counts from 1 among its caller's calls, for a call that wrote.
	Order    int             `json:"order,omitzero"`
	Attempts int             `json:"attempts,omitzero"` // if more than one
	Writes   []Write         `json:"writes,omitempty"`
	Routes   []Route         `json:"routes,omitempty"`
	Value    json.RawMessage `json:"value,omitzero"`
	Error    string          `json:"error,omitzero"`
	Question *Question       `json:"question,omitzero"`
	// By is the identity of whoever gave an answer, and Micros when that was accepted.
	By     string `json:"by,omitzero"`
	Micros int64  `json:"time,omitzero"`
	// Call is set in a note of the kind Recorded.
	Call *Call `json:"call,omitzero"`
}

// A Kind says what a note tells.
type Kind string

// The kinds of note.
const (
	Done        Kind = "done"        // with Writes and Routes, or a call's Value
	Failed      Kind = "failed"      // with Error; for a call, Value lists the messages of the errors within
	Retried     Kind = "retried"     // with the Error of an attempt that another followed
	Asked       Kind = "asked"       // with Question
	Answered    Kind = "answered"    // with Value, which may be a signal's
	Expired     Kind = "expired"     // the deadline has passed, and Value is the fallback
	Withdrawn   Kind = "withdrawn"   // the question is no longer asked
	Provisional Kind = "provisional" // with Writes for a new turn to apply
	Restarted   Kind = "restarted"   // the provisional writes are void
	Held        Kind = "held"        // this graph's step has not begun, and a new turn applies the Writes; none void that
	Rejected    Kind = "rejected"    // this graph's finished tasks could not be applied
	Posted      Kind = "posted"      // the next checkpoint of this subgraph applies a post
	Amended     Kind = "amended"     // the caller continues this graph with an update, which may change its questions
	Confirmed   Kind = "confirmed"   // with the Question that an answer counts for since such an update
	Cancelled   Kind = "cancelled"   // the task was cut off, so waking the thread must not run it
	Reopened    Kind = "reopened"    // the call's failure or result is void, so it runs again
	Recorded    Kind = "recorded"    // with Call: a model or a tool was called, as Value tells
)

// A Question is what a task waits for: an answer, a signal, or in a sleep only a moment.
type Question struct {
	ID string `json:"id"`
	// Index counts the questions that the task asked before.
	Index int `json:"index,omitzero"`
	// Order holds the position of each task on its path, in its step or among its
	// caller's calls, so that questions are listed whatever their timing.
	Order []int `json:"order,omitempty"`
	// Task names the nodes and tasks that lead to it, as in "sub/review".
	Task     string          `json:"task"`
	Value    json.RawMessage `json:"value,omitzero"` // only where an answer is wanted
	Schema   json.RawMessage `json:"schema,omitzero"`
	Deadline time.Time       `json:"deadline,omitzero"`
	Fallback json.RawMessage `json:"fallback,omitzero"` // the answer after the deadline
	Refused  string          `json:"refused,omitzero"`  // why it is asked again
	// Signal is the name of the signal that the task waits for, if it does.
	Signal string `json:"signal,omitzero"`
	// Role is that of whoever may answer, if it matters.
	Role string `json:"role,omitzero"`
	// Revision counts the questions that the task had asked before, in any execution.
	Revision int `json:"revision,omitzero"`
	// Asked is when this revision was first asked. Format 1 does not say.
	Asked time.Time `json:"asked,omitzero"`
}

// Answerable reports whether the question takes an answer, unlike a sleep or a wait for a signal.
func (q *Question) Answerable() bool { return q.Value != nil }

// Overdue reports whether the question has a deadline that is not after a moment.
func (q *Question) Overdue(at time.Time) bool { return !q.Deadline.IsZero() && !at.Before(q.Deadline) }

// Key is the inbox key for an answer to the question. Whoever takes it first
// decides the question: an answer, its deadline, or what drops it.
func (q *Question) Key() string { return "answer:" + q.ID + ":" + strconv.Itoa(q.Revision) }
