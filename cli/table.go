package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"iter"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
)

// pageSize is how many rows are read, and how many are lined up, at once.
const pageSize = 1000

// tableFlags are those of a command that lists things.
type tableFlags struct {
	limit uint
	json  bool
}

func newTableFlags(cmd *cobra.Command) *tableFlags {
	f := &tableFlags{}
	cmd.Flags().UintVarP(&f.limit, "limit", "n", 0, "list at most `N` (default all)")
	cmd.Flags().BoolVar(&f.json, "json", false, "print a line of JSON for each")
	return f
}

// printRows writes a table, or a line of JSON for each row, as the rows come.
func printRows[R interface{ cells() []string }](w io.Writer, f *tableFlags, rows iter.Seq2[R, error], header ...string) error {
	out := bufio.NewWriter(w)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	flush := func() error { return cmp.Or(table.Flush(), out.Flush()) }
	if !f.json {
		fmt.Fprintln(table, strings.Join(header, "\t"))
	}
	var n uint
	for row, err := range rows {
		switch {
		case err != nil:
		case f.json:
			err = printJSON(out, row, false)
		default:
			printCells(table, row.cells())
		}
		if n++; err == nil && n%pageSize == 0 {
			err = flush()
		}
		if err != nil || n == f.limit {
			return cmp.Or(err, flush())
		}
	}
	return flush()
}

// rowsOf yields a row for each item of a list that has been read already.
func rowsOf[T, R any](items []T, row func(T) R) iter.Seq2[R, error] {
	return func(yield func(R, error) bool) {
		for _, item := range items {
			if !yield(row(item), nil) {
				return
			}
		}
	}
}

func printCells(table io.Writer, cells []string) {
	for i, cell := range cells {
		cells[i] = cmp.Or(oneLine(cell), "-")
	}
	fmt.Fprintln(table, strings.Join(cells, "\t"))
}

var spacing = strings.NewReplacer("\t", `\t`, "\n", `\n`, "\r", `\r`)

func oneLine(text string) string { return harmless(spacing.Replace(text)) }
