package cli

import (
	"cmp"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gyregraph/gyre"
)

func (p Program) drawCommand() *cobra.Command {
	painters := map[string]Painter{"mermaid": func(w io.Writer, t gyre.Topology) error {
		_, err := io.WriteString(w, t.Mermaid())
		return err
	}}
	maps.Copy(painters, p.Pictures)
	formats := slices.Sorted(maps.Keys(painters))
	cmd := &cobra.Command{
		Use:     "draw [FILE]",
		Short:   "Draw a graph",
		Long:    "Draw a graph to a file, in the format that its name ends in, or to standard output as Mermaid text.",
		Example: "  $0 draw\n  $0 draw --expand graph.mmd",
		Args:    cobra.MaximumNArgs(1),
	}
	if painters["png"] != nil {
		cmd.Example += "\n  $0 draw graph.png"
	}
	var name string
	p.graphFlag(cmd, &name)
	format := cmd.Flags().StringP("format", "f", "", "the `FORMAT`: "+strings.Join(formats, ", "))
	expand := cmd.Flags().Bool("expand", false, "show the insides of subgraphs")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		path := append(args, "-")[0]
		format := strings.ToLower(cmp.Or(*format, strings.TrimPrefix(filepath.Ext(path), "."), "mermaid"))
		if format == "mmd" {
			format = "mermaid"
		}
		if painters[format] == nil {
			return usagef("this program draws %s, not %q (cli.Program.Pictures adds the formats of package draw)", strings.Join(formats, ", "), format)
		}
		if _, terminal := terminalOf(cmd.OutOrStdout()); terminal && path == "-" && format == "png" {
			return usagef("a terminal cannot show PNG: name a file")
		}
		g, err := p.loadOne(cmd.Context(), name)
		if err != nil {
			return err
		}
		topology := g.Topology()
		if *expand {
			topology = topology.Expand()
		}
		return writeFile(cmd, path, 0o644, func(w io.Writer) error { return painters[format](w, topology) })
	}
	return cmd
}
