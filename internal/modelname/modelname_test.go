package modelname

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// Whatever a newcomer may copy names a current model.
func TestOnlyCurrentModelsAreSuggested(t *testing.T) {
	current := []string{Anthropic, DeepSeek, Gemini, OpenAI}
	name := regexp.MustCompile(`\b(claude-[a-z]+-\d|gpt-\d|gemini-\d|deepseek-(chat|reasoner|flash|v\d))([\w.-]*\w)?`)
	project := os.DirFS("../..")
	err := fs.WalkDir(project, ".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && slices.Contains([]string{"node_modules", "testdata", ".git"}, entry.Name()) {
			return fs.SkipDir
		}
		isDoc := path.Ext(file) == ".md" && file != "CHANGELOG.md"
		isProgram := path.Ext(file) == ".go" && !strings.HasSuffix(file, "_test.go") && !strings.HasPrefix(file, "chat/internal/")
		if !isDoc && !isProgram && entry.Name() != "example_test.go" {
			return nil
		}
		text, err := fs.ReadFile(project, file)
		for _, found := range name.FindAllString(string(text), -1) {
			if !slices.Contains(current, found) {
				t.Errorf("%s names %s: use one of %v", file, found, current)
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
