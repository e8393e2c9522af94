package eval_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/eval"
	"github.com/gyregraph/gyre/sqlite"
)

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "eval")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	db, err := sqlite.Open(filepath.Join(dir, "gyre.db"))
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	// The graph has two variants, which a setting chooses between.
	graph, err := gyre.NewEntrypoint("triage", func(ctx context.Context, ticket string) (string, error) {
		if careful, _ := gyre.Setting[bool](ctx, "careful"); careful {
			ticket = strings.ToLower(ticket)
		}
		if strings.Contains(ticket, "refund") {
			return "billing", nil
		}
		return "support", nil
	})
	if err != nil {
		log.Fatal(err)
	}
	dataset := strings.NewReader("id,input,expected\nquiet,A refund please,billing\nloud,REFUND NOW,billing\nlost,Where is it?,support\n")

	cases, err := eval.Read(dataset, graph)
	if err != nil {
		log.Fatal(err)
	}
	before, err := eval.Run(ctx, db, graph, cases, eval.Config{Name: "before"})
	if err != nil {
		log.Fatal(err)
	}
	after, err := eval.Run(ctx, db, graph, cases, eval.Config{Name: "after", Settings: map[string]any{"careful": true}})
	if err != nil {
		log.Fatal(err)
	}
	comparison, err := eval.Compare(before, after)
	if err != nil {
		log.Fatal(err)
	}
	d := comparison.Differences["exact"]
	fmt.Printf("%+.2f (%+.2f to %+.2f)\n", d.Value, d.Low, d.High)
	fmt.Println("changed:", comparison.Changed[0].Candidate.Case.ID)
	// Output:
	// +0.33 (-0.46 to +0.86)
	// changed: loud
}

func ExampleScorer() {
	brief := eval.Scorer{
		Name: "brief",
		Score: func(_ context.Context, _ eval.Case, out eval.Output) (eval.Score, error) {
			if words := len(strings.Fields(out.Answer)); words > 50 {
				return eval.Score{Reason: fmt.Sprint(words, " words")}, nil
			}
			return eval.Score{Value: 1}, nil
		},
	}
	score, _ := brief.Score(context.Background(), eval.Case{}, eval.Output{Answer: strings.Repeat("very ", 60)})
	fmt.Println(score.Value, score.Reason)
	// Output: 0 60 words
}
