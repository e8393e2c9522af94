package workspace_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/gyregraph/gyre/tool/workspace"
)

// BenchmarkSearch searches Go's source. Each search has too few results to stop
// early. bench/search/run makes the same ones with other programs.
func BenchmarkSearch(b *testing.B) {
	root := strings.TrimSpace(string(must(exec.Command("go", "env", "GOROOT").Output())))
	w := must(workspace.Open(root + "/src"))
	defer w.Close()
	for _, search := range []struct{ name, tool, args string }{
		{"word", "grep", `{"pattern":"ErrShortWrite"}`},
		{"regexp", "grep", `{"pattern":"^func \\(\\w+ \\*\\w+\\) ReadFrom\\("}`},
		{"nocase", "grep", `{"pattern":"errshortwrite","ignore_case":true}`},
		{"noword", "grep", `{"pattern":"[A-Z]{12}[0-9]{6}[a-z]"}`},
		{"glob", "glob", `{"pattern":"**/*_linux.go"}`},
	} {
		b.Run(search.name, func(b *testing.B) {
			t := must(w.Tools().Find(search.tool))
			var text string
			for b.Loop() {
				text = must(t.Call(b.Context(), &workspace.FileState{}, search.args)).Text
			}
			if strings.Contains(text, "These are the first") {
				b.Fatal("the search stopped early")
			}
			results := strings.Count(text, "\n") + 1
			if text == "Nothing matches." {
				results = 0
			}
			b.ReportMetric(float64(results), "results")
		})
	}
}
