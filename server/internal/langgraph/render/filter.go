package render

import (
	"slices"
	"strings"

	"github.com/gyregraph/gyre/server/internal/events"
	"github.com/gyregraph/gyre/server/internal/fault"
)

// A Filter selects events of the thread protocol.
type Filter struct {
	Channels   []string   `json:"channels"`
	Namespaces [][]string `json:"namespaces,omitzero"` // prefixes; none means all
	Depth      *int       `json:"depth,omitzero"`      // how far below a prefix
	Since      Position   `json:"since,omitzero"`
}

// Check refuses a filter that could match nothing by mistake.
func (f *Filter) Check() error {
	if len(f.Channels) == 0 {
		return fault.Invalid("channels", "name at least one")
	}
	if f.Depth != nil && *f.Depth < 0 {
		return fault.Invalid("depth", "must not be negative")
	}
	for _, channel := range f.Channels {
		if strings.HasPrefix(channel, "custom:") {
			continue
		}
		if err := fault.OneOf("channels", channel,
			"values", "updates", "messages", "tools", "lifecycle", "input", "checkpoints", "tasks", "custom"); err != nil {
			return err
		}
	}
	return nil
}

// Matches reports whether the filter lets an event through.
func (f *Filter) Matches(e *Event) bool {
	if e.Seq <= f.Since || !slices.Contains(f.Channels, e.Channel) && !slices.Contains(f.Channels, e.Method) {
		return false
	}
	namespace := e.Params.Namespace
	return len(f.Namespaces) == 0 || slices.ContainsFunc(f.Namespaces, func(prefix []string) bool {
		below := len(namespace) - len(prefix)
		return below >= 0 && (f.Depth == nil || below <= *f.Depth) &&
			slices.EqualFunc(namespace[:len(prefix)], prefix, func(segment, want string) bool {
				return segment == want || events.NodeOf(segment) == want
			})
	})
}
