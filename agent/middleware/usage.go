package middleware

import (
	"maps"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
)

// UsageReport may be embedded beside [Spending]. [Limit] then keeps the thread's
// totals in it, where clients and the command line see them.
type UsageReport struct {
	Usage Usage `json:"usage"`
}

// add returns the update for one call of a model.
func (r *UsageReport) add(model string, used chat.Usage, cost float64) gyre.Update {
	call := ModelUsage{
		Calls:      1,
		Input:      used.Input,
		Output:     used.Output,
		CacheRead:  used.CacheRead,
		CacheWrite: used.CacheWrite,
		Reasoning:  used.Reasoning,
		Cost:       cost,
	}
	return gyre.Add(&r.Usage, Usage{model: call})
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
	for model, m := range more {
		m.Calls += u[model].Calls
		m.Input += u[model].Input
		m.Output += u[model].Output
		m.CacheRead += u[model].CacheRead
		m.CacheWrite += u[model].CacheWrite
		m.Reasoning += u[model].Reasoning
		m.Cost += u[model].Cost
		sum[model] = m
	}
	return sum, nil
}
