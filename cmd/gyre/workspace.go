package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/coder"
	"github.com/gyregraph/gyre/agent/middleware"
	"github.com/gyregraph/gyre/tool/sandbox"
	"github.com/gyregraph/gyre/tool/workspace"
)

const workspaceHelp = `With --workspace it is a coding agent for that folder. It reads and searches
freely, and asks before each edit, showing the diff, and before each command.
On Linux, commands can write only there and to a scratch folder, have no
network, and can read nothing of your home but your skills and, in a Go module,
Go and its module cache. Elsewhere, or if the folder has a .env, they need
approval even with --yes, which does let them change its .git.
Its threads are kept outside the folder, in your configuration directory.`

// coding is the part of the chat command that makes it a coding agent.
type coding struct {
	dir     string
	window  int
	sandbox sandbox.Local
	opened  *workspace.Workspace
}

func (c *coding) addFlags(flags *pflag.FlagSet) {
	flags.StringVarP(&c.dir, "workspace", "w", "", "work on the files in `DIR`")
	flags.IntVar(&c.window, "window", 0, "with --workspace: the `TOKENS` that the model's context holds (default 128000)")
	flags.Var(pathList{&c.sandbox.Read}, "allow-read", "with --workspace: let commands read these `PATHS`, separated as in $PATH")
	flags.BoolVar(&c.sandbox.Network, "allow-network", false, "with --workspace: let commands use the network")
}

// A pathList is a flag that prints as it is typed, for the command that continues a thread.
type pathList struct{ paths *[]string }

func (pathList) Type() string     { return "paths" }
func (l pathList) String() string { return strings.Join(*l.paths, string(filepath.ListSeparator)) }

func (l pathList) Set(value string) error {
	for _, path := range filepath.SplitList(value) {
		path, err := filepath.Abs(path)
		if err != nil {
			return err
		}
		if _, err := os.Stat(path); err != nil {
			return err
		}
		*l.paths = append(*l.paths, path)
	}
	return nil
}

// checkFlags also moves the default database out of the reach of commands,
// which could otherwise write their own approvals.
func (c *coding) checkFlags(flags *pflag.FlagSet) error {
	if c.dir == "" && (c.window != 0 || c.sandbox.Read != nil || c.sandbox.Network) {
		return errors.New("--window, --allow-read and --allow-network need --workspace")
	}
	if c.dir == "" || flags.Changed("db") || os.Getenv("GYRE_DB") != "" {
		return nil
	}
	config, err := os.UserConfigDir()
	if err != nil {
		return fmt.Errorf("name a database with --db: %w", err)
	}
	if err := os.MkdirAll(filepath.Join(config, "gyre"), 0o700); err != nil {
		return err
	}
	return flags.Set("db", filepath.Join(config, "gyre", "workspaces.db"))
}

func (c *coding) build(ctx context.Context, base agent.Config, trusted bool) ([]gyre.Hostable, error) {
	files, err := workspace.Open(c.dir)
	if err != nil {
		return nil, err
	}
	c.opened = files
	if trusted {
		c.sandbox.Expose = []string{".git"}
	} else {
		guarded := append(base.Tools.Names(), workspace.WriteTool, workspace.EditTool, workspace.CommandTool)
		base.Middleware = []agent.Middleware{middleware.Approve(guarded...)}
	}
	base.Name = "coder"
	config := coder.Config{Config: base, Workspace: files, Window: c.window, Sandbox: c.sandboxFor(ctx, files.Dir())}
	if home, err := os.UserHomeDir(); err == nil {
		config.Skills, err = coder.FindSkills(os.DirFS(home), home)
		if err != nil {
			slog.Warn("some skills are left out", "error", err)
		}
	}
	graph, err := coder.New(config)
	return []gyre.Hostable{graph}, err
}

// sandboxFor gives each workspace a scratch folder that lasts, for its build caches.
func (c *coding) sandboxFor(ctx context.Context, dir string) sandbox.Local {
	box := c.sandbox
	if cache, err := os.UserCacheDir(); err == nil {
		box.Scratch = filepath.Join(cache, "gyre", fmt.Sprintf("scratch-%.8x", sha256.Sum256([]byte(dir))))
	}
	if !has(dir, "go.mod") {
		return box
	}
	// The workspace's go.mod or .env could name a toolchain to run, or any folder
	// as Go's, so Go is asked elsewhere and its answer is checked.
	ask := exec.CommandContext(ctx, "go", "env", "GOROOT", "GOMODCACHE")
	ask.Dir = string(filepath.Separator)
	ask.Env = append(os.Environ(), "GOTOOLCHAIN=local")
	out, _ := ask.Output() // without Go there is nothing to allow
	root, modules, _ := strings.Cut(strings.TrimSpace(string(out)), "\n")
	if has(root, "pkg/tool") {
		box.Read = append(box.Read, root)
	}
	if has(modules, "cache/download") {
		box.Read = append(box.Read, modules)
		box.Env = []string{"GOMODCACHE=" + modules}
	}
	return box
}

func has(dir, path string) bool {
	_, err := os.Stat(filepath.Join(dir, path))
	return dir != "" && err == nil
}

func (c *coding) close() {
	if c.opened != nil {
		_ = c.opened.Close() // it holds nothing unsaved
	}
}
