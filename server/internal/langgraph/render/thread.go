package render

import (
	"slices"

	"github.com/gyregraph/gyre/server/internal/events"
)

// Thread renders all of a thread's runs as one stream, in the thread stream
// modes run_modes, lifecycle and state_update.
type Thread struct {
	runs  *Modes
	modes []string
}

// NewThread returns a renderer for some modes. None means run_modes.
func NewThread(thread string, modes []string) *Thread {
	if len(modes) == 0 {
		modes = []string{"run_modes"}
	}
	return &Thread{NewModes(thread), modes}
}

// Render implements [Renderer].
func (t *Thread) Render(e *events.Entry) []Frame {
	t.runs.Render(e)
	if e.Kind == events.Values && len(e.Namespace) == 0 {
		t.runs.add("state_update", object{"values": e.State})
	}
	if e.Kind == events.End {
		// The stream goes on, so clients are not to see an end.
		last := &t.runs.list[len(t.runs.list)-1]
		last.Name = "metadata"
		last.Data = object{"run_id": e.Run, "status": "run_done"}
	}
	return slices.DeleteFunc(t.runs.list, func(f Frame) bool {
		if f.Name == "state_update" {
			return !slices.Contains(t.modes, f.Name)
		}
		return !slices.Contains(t.modes, "run_modes") && (f.Name != "metadata" || !slices.Contains(t.modes, "lifecycle"))
	})
}
