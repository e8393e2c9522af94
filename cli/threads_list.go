package cli

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gyregraph/gyre/checkpoint"
)

func (p Program) listCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List threads in the order of their ids",
		Example: "  $0 threads list --status paused\n  $0 threads list --latest -n 10\n  $0 threads list --json | jq -r .id",
		Args:    cobra.NoArgs,
	}
	statuses := []string{string(checkpoint.Idle), string(checkpoint.Paused), string(checkpoint.Stopped)}
	status := cmd.Flags().String("status", "", "only threads with this `STATUS`: "+strings.Join(statuses, ", "))
	prefix := cmd.Flags().String("prefix", "", "only threads whose id starts with `TEXT`")
	latest := cmd.Flags().Bool("latest", false, "sort by the time of the last update, newest first")
	table := newTableFlags(cmd)
	_ = cmd.RegisterFlagCompletionFunc("status", cobra.FixedCompletions(statuses, cobra.ShellCompDirectiveNoFileComp))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *status != "" && !slices.Contains(statuses, *status) {
			return usagef("--status is one of %s", strings.Join(statuses, ", "))
		}
		return p.withDatabase(cmd, false, func(db database) error {
			threads := threadsByID(cmd.Context(), db, checkpoint.Query{Prefix: *prefix, Status: checkpoint.Status(*status)})
			if *latest {
				threads = latestFirst(threads, table.limit)
			}
			return printRows(cmd.OutOrStdout(), table, threads, "ID", "STATUS", "UPDATED")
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

// threadsByID reads a page at a time.
func threadsByID(ctx context.Context, db database, query checkpoint.Query) iter.Seq2[threadRow, error] {
	return func(yield func(threadRow, error) bool) {
		for query.Limit = pageSize; ; {
			page, err := db.List(ctx, query)
			if err != nil {
				yield(threadRow{}, err)
				return
			}
			for _, t := range page {
				if query.After = t.ID; !yield(threadRow{t.ID, t.Status, t.Created.UTC(), t.Updated.UTC(), t.Due.UTC()}, nil) {
					return
				}
			}
			if len(page) < query.Limit {
				return
			}
		}
	}
}

// latestFirst has to read every thread, since savers list them only by id.
// With a limit, it keeps few more than that.
func latestFirst(threads iter.Seq2[threadRow, error], limit uint) iter.Seq2[threadRow, error] {
	byTime := func(a, b threadRow) int { return cmp.Or(b.Updated.Compare(a.Updated), cmp.Compare(a.ID, b.ID)) }
	return func(yield func(threadRow, error) bool) {
		var kept []threadRow
		for row, err := range threads {
			if err != nil {
				yield(row, err)
				return
			}
			if kept = append(kept, row); limit > 0 && uint(len(kept))/2 >= limit {
				slices.SortFunc(kept, byTime)
				kept = kept[:limit]
			}
		}
		slices.SortFunc(kept, byTime)
		for _, row := range kept {
			if !yield(row, nil) {
				return
			}
		}
	}
}
