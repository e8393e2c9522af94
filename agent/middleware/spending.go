package middleware

import "github.com/gyregraph/gyre/agent"

// Counts measure an agent's work.
type Counts struct {
	ModelCalls int     `json:"model_calls"`
	ToolCalls  int     `json:"tool_calls"`
	Tokens     int     `json:"tokens"`
	Cost       float64 `json:"cost,omitzero"` // in the currency of the Prices in [Limits]
}

func (c Counts) plus(d Counts) Counts {
	return Counts{c.ModelCalls + d.ModelCalls, c.ToolCalls + d.ToolCalls, c.Tokens + d.Tokens, c.Cost + d.Cost}
}

func (c Counts) atLeast(d Counts) Counts {
	return Counts{max(c.ModelCalls, d.ModelCalls), max(c.ToolCalls, d.ToolCalls), max(c.Tokens, d.Tokens), max(c.Cost, d.Cost)}
}

// Spending must be embedded in the state of an agent that uses [Limit].
type Spending struct {
	Spent Spent `json:"spent" gyre:"private"`
}

// spentIn returns the field of a state that [Limit] has checked.
func spentIn(state any) *Spent {
	s, _ := agent.Embedded[Spending](state)
	return &s.Spent
}

// Spent is what an agent has used.
type Spent struct {
	Turn   Counts `json:"turn"`
	Thread Counts `json:"thread"`

	// TurnID is the ID of the message that began the turn, and SteeredBy that of
	// the latest message to arrive while the turn ran.
	TurnID    string `json:"turn_id,omitempty"`
	SteeredBy string `json:"steered_by,omitempty"`

	// Refused holds the IDs of the turn's latest tool calls that were over a limit.
	Refused []string `json:"refused,omitempty"`
}

// Reduce adds more, after starting the turn's counts again if it has another TurnID.
func (s Spent) Reduce(more Spent) (Spent, error) { return s.plus(more), nil }

func (s Spent) plus(more Spent) Spent {
	if more.TurnID != "" && more.TurnID != s.TurnID {
		s = Spent{Thread: s.Thread, TurnID: more.TurnID}
	}
	if more.SteeredBy != "" {
		s.SteeredBy = more.SteeredBy
	}
	if len(more.Refused) > 0 {
		s.Refused = more.Refused
	}
	s.Turn = s.Turn.plus(more.Turn)
	s.Thread = s.Thread.plus(more.Thread)
	return s
}
