package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gyregraph/gyre/eval"
)

// onEvaluations makes a command that works on the evaluations in an existing database.
func (p Program) onEvaluations(cmd *cobra.Command, run func(db eval.Database, args []string) error) *cobra.Command {
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return p.withDatabase(cmd, false, func(db database) error {
			return db.withEvaluations(func(db eval.Database) error { return run(db, args) })
		})
	}
	return cmd
}

type evaluationRow struct{ eval.Report }

func (r evaluationRow) cells() []string {
	var scores []string
	for _, scorer := range slices.Sorted(maps.Keys(r.Summary.Scores)) {
		scores = append(scores, fmt.Sprintf("%s %.3f", scorer, r.Summary.Scores[scorer].Value))
	}
	if r.Finished.IsZero() {
		scores = []string{"not finished"}
	}
	return []string{r.Name, r.Graph, localTime(r.Started), fmt.Sprint(r.Cases), strings.Join(scores, ", ")}
}

func (p Program) evalListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the evaluations, newest first", Example: "  $0 eval list", Args: cobra.NoArgs}
	table := newTableFlags(cmd)
	return p.onEvaluations(cmd, func(db eval.Database, _ []string) error {
		evaluations, err := eval.List(cmd.Context(), db)
		if err != nil {
			return err
		}
		rows := rowsOf(evaluations, func(r eval.Report) evaluationRow { return evaluationRow{r} })
		return printRows(cmd.OutOrStdout(), table, rows, "NAME", "GRAPH", "STARTED", "CASES", "SCORES")
	})
}

// detailFlags are those of a command that prints a report or a comparison.
func detailFlags(cmd *cobra.Command) (limit *int, asJSON *bool) {
	limit = cmd.Flags().IntP("limit", "n", casesShown, "list at most `N` cases")
	asJSON = cmd.Flags().Bool("json", false, "print it all as JSON")
	return limit, asJSON
}

func (p Program) evalShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "show NAME",
		Short:   "Show an evaluation's scores, and the cases that fell short",
		Example: "  $0 eval show before --limit 100",
		Args:    cobra.ExactArgs(1),
	}
	limit, asJSON := detailFlags(cmd)
	return p.onEvaluations(cmd, func(db eval.Database, args []string) error {
		report, err := eval.Load(cmd.Context(), db, args[0])
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), report, true)
		}
		out := newConsole(cmd.OutOrStdout())
		showReport(out, report, *limit)
		return out.err
	})
}

func (p Program) evalCompareCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "compare BASE CANDIDATE",
		Short:   "Compare two evaluations, case by case",
		Example: "  $0 eval compare before after",
		Args:    cobra.ExactArgs(2),
	}
	limit, asJSON := detailFlags(cmd)
	return p.onEvaluations(cmd, func(db eval.Database, args []string) error {
		base, err := eval.Load(cmd.Context(), db, args[0])
		if err != nil {
			return err
		}
		candidate, err := eval.Load(cmd.Context(), db, args[1])
		if err != nil {
			return err
		}
		comparison, err := eval.Compare(base, candidate)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), comparison, true)
		}
		out := newConsole(cmd.OutOrStdout())
		showComparison(out, base.Name, candidate.Name, comparison, *limit)
		return out.err
	})
}

func (p Program) evalDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete NAME",
		Short:   "Delete an evaluation and its threads",
		Example: "  $0 eval delete before",
		Args:    cobra.ExactArgs(1),
	}
	return p.onEvaluations(cmd, func(db eval.Database, args []string) error {
		return eval.Delete(cmd.Context(), db, args[0])
	})
}
