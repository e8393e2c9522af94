package langgraph

import (
	"testing"

	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/gate"
)

// FuzzUnmarshal checks that whatever is wrong with a body is the client's fault.
func FuzzUnmarshal(f *testing.F) {
	f.Add([]byte(`{"metadata": {"a": [["\\", "\"]]"], null], "b": null}, "stream_mode": "values"}`))
	f.Add([]byte(`{"stream_mode": [[1]], "command": {"resume": {}}}`))
	api := New(Config{Gate: &gate.Gate{MaxNesting: 5}})
	f.Fuzz(func(t *testing.T, data []byte) {
		var in RunCreation
		if err := api.unmarshal(data, &in); err != nil && !fault.Is(err) {
			t.Fatal(err)
		} else if err == nil && !in.Metadata.Matches(in.Metadata) {
			t.Fatal("metadata does not match itself")
		}
	})
}
