package main

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/mod/module"
)

//go:embed all:_starter
var starter embed.FS

func newCommand(build *debug.BuildInfo) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "new DIR",
		Short: "Write a small project with a graph, a test and a command line",
		Long: `Write a small project with a graph, a test and a command line. It runs with no key.

The project uses the Gyre that this command was built from: a published version,
or else the checkout, through a replace directive in go.mod.`,
		Example: "  gyre new my-agent\n  gyre new . --module example.com/shop/agent",
		Args:    cobra.ExactArgs(1),
	}
	name := cmd.Flags().String("module", "", "the project's module `PATH` (default made from DIR)")
	checkout := cmd.Flags().String("gyre", "", "use the checkout of Gyre in this `DIR`")
	cmd.PreRunE = func(_ *cobra.Command, args []string) error {
		if *name == "" {
			*name = moduleNameFor(args[0])
		}
		return module.CheckImportPath(*name)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir := args[0]
		from, err := findSource(*checkout, builtFrom(build), compiledIn())
		if err != nil {
			return err
		}
		if err := writeProject(dir, *name, from); err != nil {
			return err
		}
		if from.dir == "" {
			// Unlike go mod tidy, this fetches nothing that only Gyre's own tests need.
			get := exec.CommandContext(cmd.Context(), "go", "get", "-t", "./...")
			get.Dir, get.Stderr, get.Env = dir, cmd.ErrOrStderr(), append(os.Environ(), "GOWORK=off")
			if err := get.Run(); err != nil {
				return fmt.Errorf("the project is in %s, but fetching %s failed: %w\n"+
					"With Go and a network, run 'go mod tidy' there. If that version is not published, first run\n"+
					"'go mod edit -replace %s=CHECKOUT' with a checkout of Gyre", dir, from, err, modulePath)
			}
		}
		if strings.ContainsAny(dir, " &()'") {
			dir = `"` + dir + `"`
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s, which uses %s. Next:\n\n  cd %s\n  go test ./...\n  go run . chat\n  go run . serve\n", *name, from, dir)
		return err
	}
	return cmd
}

// moduleNameFor adds a domain, since a bare name such as "test" or "std" would
// clash with the go command's own.
func moduleNameFor(dir string) string {
	dir, _ = filepath.Abs(dir) // failing that, the name is "agent"
	name := strings.Trim(regexp.MustCompile(`[^a-z0-9_]+`).ReplaceAllString(strings.ToLower(filepath.Base(dir)), "-"), "-")
	if module.CheckPath("example.com/"+name) != nil || name == "vendor" {
		name = "agent"
	}
	return "example.com/" + name
}

// writeProject fills a folder that is new, or empty but for a repository.
func writeProject(dir, name string, from source) error {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		if entry.Name() != ".git" && entry.Name() != ".DS_Store" {
			return fmt.Errorf("%s is not empty: name a new folder", dir)
		}
	}
	goMod, goSum, err := from.moduleFiles(name)
	if err != nil {
		return err
	}
	files, err := fs.Sub(starter, "_starter")
	if err != nil {
		return err
	}
	if err := os.CopyFS(dir, files); err != nil {
		return err
	}
	return errors.Join(os.WriteFile(filepath.Join(dir, "go.mod"), goMod, 0o644), os.WriteFile(filepath.Join(dir, "go.sum"), goSum, 0o644))
}
