package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/gyregraph/gyre/checkpoint"
)

func (p Program) listCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List threads, the latest first",
		Example: "  $0 threads list --status paused\n  $0 threads list --json | jq -r .id",
		Args:    cobra.NoArgs,
	}
	statuses := []string{string(checkpoint.Idle), string(checkpoint.Paused), string(checkpoint.Stopped)}
	status := cmd.Flags().String("status", "", "only threads with this `STATUS`: "+strings.Join(statuses, ", "))
	prefix := cmd.Flags().String("prefix", "", "only threads whose id starts with `TEXT`")
	limit := cmd.Flags().UintP("limit", "n", 0, "list at most `N` (default all)")
	asJSON := cmd.Flags().Bool("json", false, "print a line of JSON for each")
	_ = cmd.RegisterFlagCompletionFunc("status", cobra.FixedCompletions(statuses, cobra.ShellCompDirectiveNoFileComp))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *status != "" && !slices.Contains(statuses, *status) {
			return usagef("--status is one of %s", strings.Join(statuses, ", "))
		}
		return p.withDatabase(cmd, false, func(db database) error {
			threads, err := allThreads(cmd.Context(), db, checkpoint.Query{Prefix: *prefix, Status: checkpoint.Status(*status)})
			if err != nil {
				return err
			}
			if *limit > 0 && *limit < uint(len(threads)) {
				threads = threads[:*limit]
			}
			return printRows(cmd.OutOrStdout(), threads, *asJSON, "ID", "STATUS", "UPDATED")
		})
	}
	return cmd
}

type threadRow struct {
	ID      string            `json:"id"`
	Status  checkpoint.Status `json:"status,omitzero"`
	Created time.Time         `json:"created"`
	Updated time.Time         `json:"updated"`
	Due     time.Time         `json:"due,omitzero"`
}

func (t threadRow) cells() []string { return []string{t.ID, string(t.Status), localTime(t.Updated)} }

// allThreads sorts what a saver lists only by id.
func allThreads(ctx context.Context, db database, query checkpoint.Query) ([]threadRow, error) {
	var rows []threadRow
	for query.Limit = 1000; ; query.After = rows[len(rows)-1].ID {
		page, err := db.List(ctx, query)
		if err != nil {
			return nil, err
		}
		for _, t := range page {
			rows = append(rows, threadRow{t.ID, t.Status, t.Created.UTC(), t.Updated.UTC(), t.Due.UTC()})
		}
		if len(page) < query.Limit {
			slices.SortStableFunc(rows, func(a, b threadRow) int { return b.Updated.Compare(a.Updated) })
			return rows, nil
		}
	}
}

// printRows writes a table, or a line of JSON for each row.
func printRows[R interface{ cells() []string }](w io.Writer, rows []R, asJSON bool, header ...string) error {
	if asJSON {
		for _, row := range rows {
			if err := printJSON(w, row, false); err != nil {
				return err
			}
		}
		return nil
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, strings.Join(header, "\t"))
	for _, row := range rows {
		cells := row.cells()
		for i, cell := range cells {
			cells[i] = cmp.Or(oneLine(cell), "-")
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

var spacing = strings.NewReplacer("\t", `\t`, "\n", `\n`, "\r", `\r`)

func oneLine(text string) string { return harmless(spacing.Replace(text)) }
