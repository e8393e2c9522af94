package samples

import (
	"context"
	"fmt"
	"strings"

	"github.com/gyregraph/gyre"
)

type researchState struct {
	Topic   string   `json:"topic" jsonschema:"what to find out about"`
	Sources []string `json:"sources"`
	Notes   []string `json:"notes" gyre:"append"`
	Outline []string `json:"outline"`
	Report  string   `json:"report"`
}

// newResearch returns a map-reduce that ends in a subgraph.
func newResearch(p pace) (*gyre.Graph[researchState], error) {
	plan := func(ctx context.Context, s *researchState) (gyre.Update, error) {
		sources := s.Sources
		if len(sources) == 0 {
			sources = []string{"news", "papers", "an encyclopedia"}
		}
		return gyre.Updates{gyre.Set(&s.Sources, sources), gyre.Overwrite(&s.Notes, nil)}, p.wait(ctx, 15)
	}
	read := gyre.NewWorker("read", func(ctx context.Context, s *researchState, source string) (gyre.Update, error) {
		gyre.Emit(ctx, "reading "+source)
		return gyre.Append(&s.Notes, fmt.Sprintf("A note on %s from %s.", s.Topic, source)), p.wait(ctx, 15+min(2*len(source), 30))
	})
	outline := func(ctx context.Context, s *researchState) (gyre.Update, error) {
		return gyre.Set(&s.Outline, append([]string{"Report on " + s.Topic}, s.Notes...)), p.wait(ctx, 15)
	}
	compose := func(ctx context.Context, s *researchState) (gyre.Update, error) {
		return gyre.Set(&s.Report, strings.Join(s.Outline, "\n")), p.wait(ctx, 15)
	}

	write, err := gyre.New[researchState]().
		AddNode("outline", outline).
		AddNode("compose", compose).
		AddEdge(gyre.Start, "outline").
		AddEdge("outline", "compose").
		AddEdge("compose", gyre.End).
		Compile()
	if err != nil {
		return nil, err
	}
	return gyre.New[researchState]().
		AddNode("plan", plan).
		AddWorker(read).
		AddSubgraph("write", write).
		AddEdge(gyre.Start, "plan").
		AddFanOut("plan", func(s *researchState) gyre.Route { return read.Send(s.Sources...) }, "read").
		AddEdge("read", "write").
		AddEdge("write", gyre.End).
		Compile(gyre.WithName("research"), gyre.Defaults(func(s *researchState) { s.Topic = "ocean currents" }))
}
