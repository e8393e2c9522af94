package skills

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/gyregraph/gyre/tool"
)

const maxListed = 100 // of a skill's files

type useArgs struct {
	Name string `json:"name"`
	File string `json:"file,omitempty" jsonschema:"One of the skill's other files, to read in place of its instructions."`
}

// Tool returns the tool use_skill, whose description lists the skills. Of two
// with one name, the first counts.
func Tool(skills []Skill) *tool.Tool {
	byName := map[string]Skill{}
	var description strings.Builder
	description.WriteString("Gives the instructions of a skill. When a task fits one of these, use it first and follow it.\n")
	for _, skill := range skills {
		if _, taken := byName[skill.Name]; !taken {
			byName[skill.Name] = skill
			fmt.Fprintf(&description, "\n- %s: %s", skill.Name, skill.Description)
		}
	}
	return tool.New("use_skill", description.String(), func(_ context.Context, args useArgs) (string, error) {
		skill, known := byName[args.Name]
		if !known {
			return "", fmt.Errorf("there is no skill named %q", args.Name)
		}
		if args.File != "" {
			return skill.read(args.File)
		}
		return skill.instructions()
	}, tool.WithHints(tool.Hints{ReadOnly: true}))
}

// read follows no link within a skill, which could lead to any of the user's files.
func (s Skill) read(name string) (string, error) {
	name = path.Clean(name)
	if !fs.ValidPath(name) {
		return "", fmt.Errorf("%s is not a path inside the skill's folder", name)
	}
	for part := name; part != "."; part = path.Dir(part) {
		if info, err := fs.Lstat(s.Files, part); err != nil || info.Mode().Type() == fs.ModeSymlink {
			return "", fmt.Errorf("the skill has no file %s", name)
		}
	}
	return readText(s.Files, name)
}

func (s Skill) instructions() (string, error) {
	main := mainFile
	var others []string
	err := fs.WalkDir(s.Files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && skipped(entry.Name()):
			return fs.SkipDir
		case strings.EqualFold(name, mainFile):
			main = name
		case entry.Type().IsRegular() && len(others) < maxListed:
			others = append(others, name)
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	_, text, err := parse(s.Files, main)
	if len(others) > 0 {
		text += "\n\nThe skill's other files, which use_skill can read:\n" + strings.Join(others, "\n")
	}
	if len(others) > 0 && s.Dir != "" {
		text += "\nCommands find them in " + s.Dir
	}
	return text, err
}
