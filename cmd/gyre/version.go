package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

const modulePath = "github.com/gyregraph/gyre"

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run:   func(cmd *cobra.Command, _ []string) { fmt.Fprintln(cmd.OutOrStdout(), "gyre", cmd.Root().Version) },
	}
}

// builtFrom returns Gyre's module as it went into this binary. Its version is
// empty if the build recorded none, and it has a sum only if it was downloaded.
func builtFrom(build *debug.BuildInfo) debug.Module {
	if build == nil {
		return debug.Module{}
	}
	m := build.Main
	if m.Replace != nil { // as with "go tool gyre" in a project that has a replace directive
		m = *m.Replace
	}
	if m.Version == "(devel)" {
		m.Version = ""
	}
	return m
}

// describeBuild needs no more than the version: one that the go command takes
// from a checkout names the commit, and says if there were changes on top of it.
func describeBuild(build *debug.BuildInfo) string {
	version := builtFrom(build).Version
	if version == "" {
		version = "(devel)"
	}
	return fmt.Sprintf("%s %s %s/%s", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
