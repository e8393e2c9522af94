package cli

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gyregraph/gyre"
)

// A graph is any graph or entrypoint, with JSON for its state.
type graph = gyre.Graph[json.RawMessage]

func (p Program) load(ctx context.Context) ([]gyre.Hostable, error) {
	var graphs []gyre.Hostable
	if p.Graphs != nil {
		var err error
		if graphs, err = p.Graphs(ctx); err != nil {
			return nil, err
		}
	}
	if len(graphs) == 0 {
		return nil, errors.New("this program has no graphs")
	}
	if distinct := slices.Compact(slices.Sorted(slices.Values(namesOf(graphs)))); len(distinct) < len(graphs) {
		return nil, errors.New("two graphs have the same name: compile each with gyre.WithName")
	}
	return graphs, nil
}

func (p Program) loadOne(ctx context.Context, name string) (*graph, error) {
	graphs, err := p.load(ctx)
	if err != nil {
		return nil, err
	}
	return pick(graphs, name)
}

func namesOf(graphs []gyre.Hostable) []string {
	names := make([]string, len(graphs))
	for i, g := range graphs {
		names[i] = g.Name()
	}
	return names
}

// pick returns the graph with this name, or the only one if the name is empty.
func pick(graphs []gyre.Hostable, name string) (*graph, error) {
	names := namesOf(graphs)
	switch at := slices.Index(names, name); {
	case at >= 0:
		return graphs[at].JSON(), nil
	case name != "":
		return nil, usagef("there is no graph %q; the graphs are: %s", name, strings.Join(names, ", "))
	case len(graphs) > 1:
		return nil, usagef("choose a graph with --graph: %s", strings.Join(names, ", "))
	}
	return graphs[0].JSON(), nil
}

func (p Program) graphFlag(cmd *cobra.Command, name *string) {
	cmd.Flags().StringVarP(name, "graph", "g", "", "the graph's `NAME`, if the program has several")
	_ = cmd.RegisterFlagCompletionFunc("graph", func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		graphs, _ := p.load(cmd.Context()) // completion has no way to complain
		return namesOf(graphs), cobra.ShellCompDirectiveNoFileComp
	})
}
