package middleware

import (
	"maps"
	"slices"
)

// Counts measure an agent's work.
type Counts struct {
	ModelCalls int     `json:"model_calls"`
	ToolCalls  int     `json:"tool_calls"`
	Tokens     int     `json:"tokens"`
	Cost       float64 `json:"cost,omitzero"` // in the currency of the Prices in [Limits]
}

func (c Counts) plus(more Counts) Counts {
	c.ModelCalls += more.ModelCalls
	c.ToolCalls += more.ToolCalls
	c.Tokens += more.Tokens
	c.Cost += more.Cost
	return c
}

// Spending must be embedded in the state of an agent that uses [Limit].
type Spending struct {
	Spent Spent `json:"spent" gyre:"private"`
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

// UsageReport may be embedded beside [Spending]. [Limit] then keeps the thread's
// totals in it, where clients and the command line see them.
type UsageReport struct {
	Usage Usage `json:"usage"`
}

// Usage holds what a thread has used of each model, by the model's name.
type Usage map[string]ModelUsage

// ModelUsage counts the calls of one model, and their tokens by kind.
type ModelUsage struct {
	Calls      int     `json:"calls"`
	Input      int     `json:"input_tokens"`  // includes CacheRead and CacheWrite
	Output     int     `json:"output_tokens"` // includes Reasoning
	CacheRead  int     `json:"cache_read_tokens"`
	CacheWrite int     `json:"cache_write_tokens"`
	Reasoning  int     `json:"reasoning_tokens"`
	Cost       float64 `json:"cost,omitzero"` // zero for a model without a price
}

// Reduce adds more, model by model.
func (u Usage) Reduce(more Usage) (Usage, error) {
	sum := make(Usage, len(u))
	maps.Copy(sum, u)
	for model, usage := range more {
		sum[model] = sum[model].plus(usage)
	}
	return sum, nil
}

// Total returns the sum for all models.
func (u Usage) Total() ModelUsage {
	var total ModelUsage
	for _, model := range slices.Sorted(maps.Keys(u)) { // a fixed order rounds the cost alike each time
		total = total.plus(u[model])
	}
	return total
}

func (m ModelUsage) plus(more ModelUsage) ModelUsage {
	m.Calls += more.Calls
	m.Input += more.Input
	m.Output += more.Output
	m.CacheRead += more.CacheRead
	m.CacheWrite += more.CacheWrite
	m.Reasoning += more.Reasoning
	m.Cost += more.Cost
	return m
}
