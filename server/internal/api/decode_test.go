package api

import (
	"bytes"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/gyregraph/gyre/server/internal/wire"
)

// FuzzUnmarshal checks the count of nesting against a real parser's, and that
// whatever is wrong with a body is the client's fault.
func FuzzUnmarshal(f *testing.F) {
	f.Add([]byte(`{"metadata": {"a": [["\\", "\"]]"], null], "b": null}, "stream_mode": "values"}`))
	f.Add([]byte(`{"stream_mode": [[1]], "command": {"resume": {}}}`))
	api := New(Config{Nesting: 5})
	f.Fuzz(func(t *testing.T, data []byte) {
		var in RunCreation
		if err := api.unmarshal(data, &in); err != nil && !wire.IsFault(err) {
			t.Fatal(err)
		} else if err == nil && !in.Metadata.Matches(in.Metadata) {
			t.Fatal("metadata does not match itself")
		}
		if !jsontext.Value(data).IsValid() {
			return
		}
		deepest := 0
		for decoder := jsontext.NewDecoder(bytes.NewReader(data)); ; deepest = max(deepest, decoder.StackDepth()) {
			if _, err := decoder.ReadToken(); err != nil {
				break
			}
		}
		if depth, _ := measure(data); depth != deepest {
			t.Fatalf("it is %d levels deep", deepest)
		}
	})
}
