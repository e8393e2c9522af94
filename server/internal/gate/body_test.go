package gate

import (
	"bytes"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

// FuzzMeasure checks the count of nesting against a real parser's.
func FuzzMeasure(f *testing.F) {
	f.Add([]byte(`{"metadata": {"a": [["\\", "\"]]"], null], "b": null}, "stream_mode": "values"}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		depth, _ := measure(data)
		if !jsontext.Value(data).IsValid() {
			return
		}
		deepest := 0
		for decoder := jsontext.NewDecoder(bytes.NewReader(data)); ; deepest = max(deepest, decoder.StackDepth()) {
			if _, err := decoder.ReadToken(); err != nil {
				break
			}
		}
		if depth != deepest {
			t.Fatalf("it is %d levels deep", deepest)
		}
	})
}
