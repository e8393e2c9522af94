// Package cli gives a program a command line for its graphs:
//
//	func main() { cli.Main(graph) }
//
// The commands are run, chat, serve, mcp, eval, draw, threads, users and encrypt.
// Each explains itself with --help.
//
// Importing the package loads the file .env in the working directory, if there
// is one, so that models find their keys before main builds them. Variables
// that are already set stay as they are.
package cli

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/eval"
	"github.com/gyregraph/gyre/server"
)

// Main runs the command that the program's arguments name, and exits.
func Main(graphs ...gyre.Hostable) {
	program := Program{Graphs: func(context.Context) ([]gyre.Hostable, error) { return graphs, nil }}
	os.Exit(Execute(context.Background(), program.Command()))
}

// A Program is what [Main] runs, for programs that need more than it offers.
type Program struct {
	// Graphs builds the graphs. Only commands that need them call it, so help
	// works without a model's key. It may be nil in a program that only manages threads.
	Graphs func(context.Context) ([]gyre.Hostable, error)

	// Pictures adds formats to the draw command, which knows only Mermaid by
	// itself, so that programs which draw no pictures link no fonts.
	// The keys are file extensions, as in {"png": draw.PNG}.
	Pictures map[string]Painter

	// Server holds more options for the serve command.
	Server []server.Option

	// Eval holds the scorers and prices for the eval command. Its flags set the rest.
	Eval eval.Config
}

// A Painter writes a picture of a graph. Package draw has three.
type Painter = func(io.Writer, gyre.Topology) error

// Command returns the root command, to which the caller may add its own.
// Run it with [Execute].
func (p Program) Command() *cobra.Command {
	root := &cobra.Command{
		Use:     strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe"),
		Short:   "Run, serve and inspect this program's graphs",
		Example: "  $0 run \"Hello\"\n  $0 serve\n  $0 threads list",
	}
	root.AddCommand(p.runCommand(), p.chatCommand(), p.serveCommand(), p.evalCommand(), p.drawCommand(), p.threadsCommand())
	root.AddCommand(p.mcpCommand(), p.usersCommand(), encryptCommand())
	return root
}
