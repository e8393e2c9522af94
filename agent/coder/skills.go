package coder

import (
	"errors"
	"io/fs"
	"log/slog"
	"path/filepath"

	"github.com/gyregraph/gyre/agent/skills"
	"github.com/gyregraph/gyre/tool/workspace"
)

// FindSkills returns the skills in the usual folders under a directory, such as
// the user's home. The error names those that could not be read, and comes with the rest.
func FindSkills(fsys fs.FS, dir string) ([]skills.Skill, error) {
	var all []skills.Skill
	var faults []error
	for _, folder := range []string{".agents/skills", ".claude/skills"} {
		sub, _ := fs.Sub(fsys, folder) // the path is valid
		found, err := skills.Load(sub, filepath.Join(dir, folder))
		all = append(all, found...)
		faults = append(faults, err)
	}
	return all, errors.Join(faults...)
}

// projectSkills only logs a broken one, which the agent may be there to mend.
func projectSkills(w *workspace.Workspace) []skills.Skill {
	if w.Dir() == "" {
		return nil
	}
	found, err := FindSkills(w.FS(), w.Dir())
	if err != nil {
		slog.Warn("some skills are left out", "error", err)
	}
	return found
}
