package temporal

import (
	"fmt"
	"slices"
)

const defaultSlots = 1000

// An Option configures an executor.
type Option func(*config)

type config struct {
	slots      int
	graphSlots map[string]int
}

// Slots sets how many runs of each graph this process executes at once. The
// default is 1,000. With none, it only serves the API.
func Slots(n int) Option { return func(c *config) { c.slots = n } }

// GraphSlots overrides [Slots] for one graph. With none, the process leaves that graph to others.
func GraphSlots(graph string, n int) Option { return func(c *config) { c.graphSlots[graph] = n } }

// slotsFor returns the slots of those graphs that have any.
func (c *config) slotsFor(graphs []string) (map[string]int, error) {
	for graph := range c.graphSlots {
		if !slices.Contains(graphs, graph) {
			return nil, fmt.Errorf("GraphSlots names %q, but the server's graphs are %q", graph, graphs)
		}
	}
	slots := map[string]int{}
	for _, graph := range graphs {
		n, own := c.graphSlots[graph]
		if !own {
			n = c.slots
		}
		if n < 0 {
			return nil, fmt.Errorf("graph %q has a negative number of slots, %d", graph, n)
		}
		if n > 0 {
			slots[graph] = n
		}
	}
	return slots, nil
}
