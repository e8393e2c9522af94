package chat

import "encoding/json"

// A Response is what a provider says about a reply, apart from its content.
type Response struct {
	ID string // the provider's own

	// Provider and Origin say whose opaque data the reply holds. Origin tells
	// apart the servers that speak one API, and is empty for the provider's own.
	Provider string
	Origin   string

	Model     string
	Finish    Finish
	RawFinish string // the provider's own word for Finish
	Refusal   string // the provider's wording, if it refused and gave any
	Usage     Usage
	Extra     json.RawMessage // see [Message]
}

// Finish says why a model stopped.
type Finish string

// The reasons to stop. [Generate] returns an error with the last three.
const (
	FinishStop      Finish = "stop"
	FinishToolCalls Finish = "tool_calls"
	FinishLength    Finish = "length"
	FinishRefusal   Finish = "refusal"
	FinishError     Finish = "error"
)

// Usage counts tokens.
type Usage struct {
	Input      int // includes CacheRead and CacheWrite
	Output     int // includes Reasoning
	CacheRead  int
	CacheWrite int
	Reasoning  int
}

// Total returns the tokens of input and output together.
func (u Usage) Total() int { return u.Input + u.Output }

// Add returns the sum of two counts.
func (u Usage) Add(v Usage) Usage {
	return Usage{
		Input:      u.Input + v.Input,
		Output:     u.Output + v.Output,
		CacheRead:  u.CacheRead + v.CacheRead,
		CacheWrite: u.CacheWrite + v.CacheWrite,
		Reasoning:  u.Reasoning + v.Reasoning,
	}
}
