package runs

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/hosting"
	"github.com/gyregraph/gyre/server/internal/catalog"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/rawjson"
)

// This file translates a request for the engine.

// An update writes values to a thread. A nil one writes nothing.
type update = func(*json.RawMessage) gyre.Update

// updateOf returns the update that writes the values, or nil if they are absent.
func updateOf(graph *catalog.Graph, field string, values json.RawMessage) (update, error) {
	if rawjson.Absent(values) {
		return nil, nil //nolint:nilnil // no update is how a thread continues
	}
	write, err := graph.Input(values)
	if err != nil {
		return nil, fault.Invalid(field, "%s", strings.TrimPrefix(err.Error(), gyre.ErrInput.Error()+": "))
	}
	return write, nil
}

// settings returns what nodes read with [gyre.Setting].
func (r *Request) settings() (map[string]any, error) {
	settings := map[string]any{}
	for name, raw := range rawjson.Merge(r.Config.Defaults, r.Settings) {
		var value any
		if err := codec.Unmarshal(raw, &value); err != nil {
			return nil, fault.Invalid("the setting "+name, "%v", err)
		}
		settings[name] = value
	}
	return settings, nil
}

// options translates everything but the input and the settings.
func (r *Request) options(graph *catalog.Graph) ([]gyre.RunOption, error) {
	var options []gyre.RunOption
	if !r.Delivered {
		for _, id := range slices.Sorted(maps.Keys(r.Answers)) {
			options = append(options, gyre.Answer(id, r.Answers[id]))
		}
	}
	if r.onlyWakes() {
		options = append(options, gyre.Wake())
	}
	if r.Bounded {
		options = append(options, hosting.Bounded.(gyre.RunOption))
	}
	if r.Goto != nil {
		options = append(options, gyre.AlsoRun(r.Goto...))
	}
	if r.BreakBefore != nil {
		options = append(options, gyre.BreakBefore(r.BreakBefore...))
	}
	if r.BreakAfter != nil {
		options = append(options, gyre.BreakAfter(r.BreakAfter...))
	}
	if r.Config.StepLimit > 0 {
		options = append(options, gyre.StepLimit(r.Config.StepLimit))
	}
	if r.Config.Concurrency > 0 {
		options = append(options, gyre.Concurrency(r.Config.Concurrency))
	}
	write, err := updateOf(graph, "Update", r.Update)
	if err != nil {
		return nil, err
	}
	if write != nil {
		options = append(options, gyre.Input(write))
	}
	return options, nil
}
