package cli

import (
	"strings"
	"testing"
)

func TestTotalsAreShownByModel(t *testing.T) {
	for state, want := range map[string]string{
		`{"usage":{"m":{"calls":2,"input_tokens":30,"cache_read_tokens":10,"output_tokens":4,"cost":0.25}}}`: "m so far: 2 call(s), 30 tokens in (10 from the cache), 4 out, costing 0.2500\n",
		`{"usage":"daily"}`:           "",
		`{"usage":{"water":{"l":2}}}`: "",
	} {
		var out strings.Builder
		showTotals(newConsole(&out), []byte(state))
		if out.String() != want {
			t.Errorf("%s is shown as %q", state, out.String())
		}
	}
}
