package project

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// files returns the text of the repository's files with this extension, by path.
func files(t *testing.T, extension string) map[string]string {
	texts := map[string]string{}
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == "node_modules" || entry.Name() == ".git":
			return fs.SkipDir
		case filepath.Ext(path) != extension:
			return nil
		}
		data, err := os.ReadFile(path)
		texts[path] = strings.ReplaceAll(string(data), "\r\n", "\n")
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return texts
}

func squeeze(code string) string { return strings.Join(strings.Fields(code), " ") }

var (
	goBlock = regexp.MustCompile("(?s)```go\n(.*?)```")
	gap     = regexp.MustCompile(`(?m)^\s*// \.\.\.$`)
	link    = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInID = regexp.MustCompile(`[^\pL\pN _-]`)
	block   = regexp.MustCompile("(?s)```.*?```|`[^`\n]*`")
)

// Each block of Go in the docs is an excerpt of one compiled file. A line
// "// ..." stands for a gap.
func TestCodeInDocsIsCompiled(t *testing.T) {
	var sources []string
	for _, text := range files(t, ".go") {
		sources = append(sources, squeeze(text))
	}
	for path, text := range files(t, ".md") {
		if path == filepath.Join(root, "conformance", "README.md") { // its types describe a data format
			continue
		}
		for _, match := range goBlock.FindAllStringSubmatch(text, -1) {
			parts := gap.Split(match[1], -1)
			holds := func(source string) bool {
				return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(source, squeeze(part)) })
			}
			if !slices.ContainsFunc(sources, holds) {
				t.Errorf("%s: no Go file has this:\n%s", path, match[1])
			}
		}
	}
}

// anchors returns the ids that GitHub gives to a page's headings.
func anchors(page string) (ids []string) {
	for _, match := range heading.FindAllStringSubmatch(page, -1) {
		ids = append(ids, strings.ReplaceAll(notInID.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return ids
}

func TestLinksInDocsLeadSomewhere(t *testing.T) {
	pages := files(t, ".md")
	for path, text := range pages {
		for _, match := range link.FindAllStringSubmatch(block.ReplaceAllString(text, ""), -1) {
			target, anchor := path, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(path), match[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s: %v", path, match[1], err)
			} else if anchor != "" && !slices.Contains(anchors(pages[target]), anchor) {
				t.Errorf("%s links to %s, which has no heading %q", path, target, anchor)
			}
		}
	}
}
