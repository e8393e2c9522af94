package cli

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/gyregraph/gyre/agent/middleware"
	"github.com/gyregraph/gyre/internal/codec"
)

// showTotals prints a line for each model that a thread has used, if its state
// has a [middleware.UsageReport].
func showTotals(log *console, state json.RawMessage) {
	var report middleware.UsageReport
	if codec.Unmarshal(state, &report) != nil {
		return // the field is something of the graph's own
	}
	for _, model := range slices.Sorted(maps.Keys(report.Usage)) {
		used := report.Usage[model]
		if used.Calls == 0 {
			continue
		}
		line := fmt.Sprintf("%s so far: %d call(s), %d tokens in (%d from the cache), %d out",
			model, used.Calls, used.Input, used.CacheRead, used.Output)
		if used.Cost > 0 {
			line += fmt.Sprintf(", costing %.4f", used.Cost)
		}
		log.line(dim, "%s", line)
	}
}
