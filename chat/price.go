package chat

import "cmp"

// A Price is what a million tokens cost, in a currency of your choice.
type Price struct {
	Input  float64
	Output float64 // includes reasoning

	// CacheRead and CacheWrite are the same as Input if they are zero.
	CacheRead  float64
	CacheWrite float64
}

// Prices holds a price for each model, by the name that [Describe] gives for it.
// Gyre knows no prices of its own.
type Prices map[string]Price

// Cost returns what the usage costs on a model, and whether the model has a price.
func (p Prices) Cost(model string, usage Usage) (float64, bool) {
	price, ok := p[model]
	uncached := max(usage.Input-usage.CacheRead-usage.CacheWrite, 0)
	cost := float64(uncached) * price.Input
	cost += float64(usage.CacheRead) * cmp.Or(price.CacheRead, price.Input)
	cost += float64(usage.CacheWrite) * cmp.Or(price.CacheWrite, price.Input)
	cost += float64(usage.Output) * price.Output
	return cost / 1e6, ok
}
