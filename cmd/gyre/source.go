package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/semver"
)

// A source is where a new project gets Gyre: a published version, or a checkout.
type source struct{ version, dir string }

func (s source) String() string {
	if s.dir != "" {
		return "the Gyre in " + s.dir
	}
	return "Gyre " + s.version
}

// compiledIn returns the checkout that this file was compiled in. After a build
// with -trimpath that is no real folder.
func compiledIn() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(file, "..", "..", "..")
}

// findSource prefers the checkout to a version that was only read off it, since
// that version may never have been published.
func findSource(chosen string, built debug.Module, compiled string) (source, error) {
	if chosen != "" {
		dir, err := filepath.Abs(chosen)
		if _, invalid := readModule(dir); err != nil || invalid != nil {
			return source{}, fmt.Errorf("--gyre: %w", cmp.Or(err, invalid))
		}
		return source{dir: dir}, nil
	}
	if _, err := readModule(compiled); built.Sum == "" && filepath.IsAbs(compiled) && err == nil {
		return source{dir: compiled}, nil
	}
	if semver.IsValid(built.Version) && semver.Build(built.Version) == "" { // not "+dirty"
		return source{version: built.Version}, nil
	}
	return source{}, errors.New("this gyre was built from a checkout that it cannot find, and has no published version: " +
		"name a checkout with --gyre DIR, or install a release with 'go install " + modulePath + "/cmd/gyre@latest'")
}

func readModule(dir string) (*modfile.File, error) {
	path := filepath.Join(dir, "go.mod")
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	file, err := modfile.Parse(path, data, nil)
	if err == nil && (file.Module == nil || file.Module.Mod.Path != modulePath || file.Go == nil) {
		err = fmt.Errorf("%s is not a checkout of %s", dir, modulePath)
	}
	return file, err
}

// moduleFiles returns a project's go.mod and go.sum. Those for a checkout copy
// its requirements and sums, so they are complete without asking any server.
// Those for a version are left for the go command to complete.
func (s source) moduleFiles(name string) (goMod, goSum []byte, err error) {
	file := &modfile.File{}
	if err := file.AddModuleStmt(name); err != nil {
		return nil, nil, err
	}
	goVersion := "1.26" // which the go command raises as needed
	requires := []*modfile.Require{{}}
	requires[0].Mod.Path, requires[0].Mod.Version = modulePath, cmp.Or(s.version, "v0.0.0")
	if s.dir != "" {
		checkout, err := readModule(s.dir)
		if err != nil {
			return nil, nil, err
		}
		if goSum, err = os.ReadFile(filepath.Join(s.dir, "go.sum")); err != nil {
			return nil, nil, err
		}
		goVersion = checkout.Go.Version
		for _, r := range checkout.Require {
			requires = append(requires, &modfile.Require{Mod: r.Mod, Indirect: true})
		}
	}
	err = file.AddGoStmt(goVersion)
	if file.SetRequireSeparateIndirect(requires); s.dir != "" {
		err = errors.Join(err, file.AddReplace(modulePath, "", s.dir, ""))
	}
	file.Cleanup()
	return modfile.Format(file.Syntax), goSum, err
}
