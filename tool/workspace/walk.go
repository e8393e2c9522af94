package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// A pattern is a glob as Git reads it: without a slash it matches a name at any
// depth, and with one a path from the folder that it belongs to.
type pattern struct {
	glob     string
	anchored bool
	base     string // that folder: empty, or ending in a slash
}

func newPattern(glob, base string) pattern {
	return pattern{glob: strings.TrimPrefix(glob, "/"), anchored: strings.Contains(glob, "/"), base: base}
}

// matches takes a path under the pattern's base.
func (p pattern) matches(name string) bool {
	if p.anchored {
		return doublestar.MatchUnvalidated(p.glob, name[len(p.base):])
	}
	return doublestar.MatchUnvalidated(p.glob, path.Base(name))
}

// An ignoreRule is a line of a .gitignore file.
type ignoreRule struct {
	pattern
	negated, foldersOnly bool
}

var literalBraces = strings.NewReplacer("{", `\{`, "}", `\}`)

// withIgnoreFile adds the rules in a folder's .gitignore, if it has one.
func withIgnoreFile(rules []ignoreRule, dir folder, base string) []ignoreRule {
	data, err := dir.read(".gitignore", nil)
	if err != nil {
		return rules
	}
	doc, _ := decode(data) // a binary file has no rules
	rules = slices.Clip(rules)
	for line := range strings.Lines(doc.text) {
		line = strings.TrimRight(line, " \r\n")
		if line == "" || line[0] == '#' {
			continue
		}
		line, negated := strings.CutPrefix(line, "!")
		line, foldersOnly := strings.CutSuffix(line, "/")
		if strings.HasSuffix(line, "/**") {
			line += "/*" // to Git that is what lies inside, and not the folder too
		}
		rules = append(rules, ignoreRule{newPattern(literalBraces.Replace(line), base), negated, foldersOnly})
	}
	return rules
}

func ignored(rules []ignoreRule, name string, isFolder bool) bool {
	for _, rule := range slices.Backward(rules) {
		if (isFolder || !rule.foldersOnly) && rule.matches(name) {
			return !rule.negated
		}
	}
	return false
}

// A walk visits the files under a folder that Git would not ignore. It follows no links.
type walk struct {
	include pattern
	// visit is given each folder, before those in it, with its path and the names
	// of its files that are included. It returns whether to go on.
	visit func(dir folder, base string, names []string) bool
}

// walkFrom walks the folder start, even if that is ignored, for files that match glob.
func walkFrom(ctx context.Context, top folder, start, glob string, visit func(folder, string, []string) bool) error {
	if !doublestar.ValidatePattern(glob) {
		return fmt.Errorf("%q is not a valid glob", glob)
	}
	if hasTooManyAlternatives(glob) {
		return fmt.Errorf("the glob's braces make more than %d patterns; use a simpler one", maxAlternatives)
	}
	var rules []ignoreRule
	base := ""
	if start != "." {
		for name := range strings.SplitSeq(start, "/") {
			if above, err := top.enter(path.Clean(base)); err == nil {
				rules = withIgnoreFile(rules, above, base)
				above.close()
			}
			base += name + "/"
		}
	}
	dir, err := top.enter(start)
	if err != nil {
		return fmt.Errorf("%s is not a folder in the workspace", start)
	}
	defer dir.close()
	w := walk{include: newPattern(glob, base), visit: visit}
	if err := w.folder(ctx, dir, base, rules); !errors.Is(err, fs.SkipAll) {
		return err
	}
	return nil
}

// Matching tries each way through a glob's braces, for each name.
const maxAlternatives = 1024

func hasTooManyAlternatives(glob string) bool {
	ways := 1
	for group := range strings.SplitSeq(glob, "{") {
		ways *= 1 + strings.Count(group, ",")
		if ways > maxAlternatives {
			return true
		}
	}
	return false
}

// folder passes over what it may not read, as other search tools do.
func (w walk) folder(ctx context.Context, dir folder, base string, rules []ignoreRule) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	entries, _ := dir.list()
	if slices.Contains(entries, entry{name: ".gitignore"}) {
		rules = withIgnoreFile(rules, dir, base)
	}
	var files, folders []string
	for _, e := range entries {
		name := base + e.name
		switch {
		case e.name == ".git" || ignored(rules, name, e.kind.IsDir()):
		case e.kind.IsDir():
			folders = append(folders, e.name)
		case e.kind.IsRegular() && w.include.matches(name):
			files = append(files, e.name)
		}
	}
	if !w.visit(dir, base, files) {
		return fs.SkipAll
	}
	for _, name := range folders {
		inner, err := dir.enter(name)
		if err != nil {
			continue
		}
		err = w.folder(ctx, inner, base+name+"/", rules)
		inner.close()
		if err != nil {
			return err
		}
	}
	return nil
}
