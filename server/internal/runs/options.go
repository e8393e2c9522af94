package runs

import (
	"maps"
	"slices"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/server/internal/catalog"
	"github.com/gyregraph/gyre/server/internal/wire"
)

// settings is what nodes read with [gyre.Setting].
func (r *Request) settings() (map[string]any, error) {
	settings := make(map[string]any, len(r.Config.Configurable)+len(r.Context)+4)
	for name, raw := range wire.Merge(r.Config.Configurable, r.Context) {
		var value any
		if err := codec.Unmarshal(raw, &value); err != nil {
			return nil, wire.Invalid("the setting "+name, "%v", err)
		}
		settings[name] = value
	}
	return settings, nil
}

// options translates everything but the input for the engine.
func (r *Request) options(graph *catalog.Graph) ([]gyre.RunOption, error) {
	modes := gyre.UpdateEvents | gyre.ValueEvents | gyre.CheckpointEvents | gyre.TokenEvents | gyre.ToolEvents |
		gyre.CustomEvents | gyre.SubgraphEvents
	// Each task's event holds its whole input, which a wide step would multiply.
	if slices.ContainsFunc(r.StreamMode, func(mode string) bool { return mode == "tasks" || mode == "debug" || mode == "events" }) {
		modes |= gyre.TaskEvents
	}
	options := []gyre.RunOption{gyre.Events(modes)}
	for _, id := range slices.Sorted(maps.Keys(r.Answers)) {
		options = append(options, gyre.Answer(id, r.Answers[id]))
	}
	if r.Goto != nil {
		options = append(options, gyre.AlsoRun(r.Goto...))
	}
	if r.InterruptBefore != nil {
		options = append(options, gyre.BreakBefore(r.InterruptBefore...))
	}
	if r.InterruptAfter != nil {
		options = append(options, gyre.BreakAfter(r.InterruptAfter...))
	}
	if limit := r.Config.RecursionLimit; limit > 0 {
		options = append(options, gyre.StepLimit(limit))
	}
	if limit := r.Config.MaxConcurrency; limit > 0 {
		options = append(options, gyre.Concurrency(limit))
	}
	if r.Command == nil || wire.Absent(r.Command.Update) {
		return options, nil
	}
	update, err := write(graph, "command.update", r.Command.Update)
	return append(options, gyre.Input(update)), err
}

// sequel is the request that continues this one's thread when a deadline or a
// sleep ends: the same settings, and nothing to write.
func (r *Request) sequel() ([]byte, error) {
	next := Request{RunOptions: r.RunOptions, Timer: true}
	next.Input, next.MultitaskStrategy = nil, wire.Enqueue
	return codec.Marshal(next)
}
