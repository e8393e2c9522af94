package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/gyregraph/gyre/eval"
)

// casesShown is how many single cases a report lists by default.
const casesShown = 20

func showReport(out *console, report *eval.Report, limit int) {
	s := report.Summary
	out.line(bold, "%s: %d cases, %d done, %d failed, %d paused", report.Name, report.Cases, s.Done, s.Failed, s.Paused)
	if report.Finished.IsZero() {
		out.line(yellow, "It is not finished.")
	}
	var rows [][]string
	for _, scorer := range slices.Sorted(maps.Keys(s.Scores)) {
		mean := s.Scores[scorer]
		text := fmt.Sprintf("%.3f over %d", mean.Value, mean.Cases)
		if mean.Failed > 0 {
			text += fmt.Sprintf(", of which it failed to score %d", mean.Failed)
		}
		rows = append(rows, []string{scorer, text})
	}
	rows = append(rows, []string{"latency", latencyText(s)}, []string{"cost", spendingText(s.Spent)})
	if s.Scoring.Calls > 0 {
		rows = append(rows, []string{"cost of scoring", spendingText(s.Scoring)})
	}
	showTable(out, rows)

	var short [][]string
	for _, r := range report.Results {
		if reason := shortfall(r); reason != "" {
			short = append(short, []string{r.Case.ID, r.Thread, brief(reason)})
		}
	}
	showCases(out, []string{"CASE", "THREAD", "WHAT FELL SHORT"}, short, limit)
}

// shortfall says why a result is less than perfect, or nothing.
func shortfall(r eval.Result) string {
	if r.Status == eval.Failed || r.Status == eval.Paused {
		return fmt.Sprintf("%s: %s", r.Status, r.Error)
	}
	var reasons []string
	for _, scorer := range slices.Sorted(maps.Keys(r.Scores)) {
		if score := r.Scores[scorer]; score.Value < 1 {
			reasons = append(reasons, scorer+": "+cmp.Or(score.Reason, fmt.Sprintf("%.3g", score.Value)))
		}
	}
	return strings.Join(reasons, "; ")
}

func showComparison(out *console, base, candidate string, c *eval.Comparison, limit int) {
	out.line(bold, "%s against %s, on the %d cases that both have", candidate, base, c.Base.Done+c.Base.Failed+c.Base.Paused)
	if c.Unpaired > 0 {
		out.line(yellow, "Left out: %d that only one has run, or whose input or expectations differ.", c.Unpaired)
	}
	rows := [][]string{{"", base, candidate, "DIFFERENCE (95% INTERVAL)"}}
	for _, scorer := range slices.Sorted(maps.Keys(c.Differences)) {
		d := c.Differences[scorer]
		rows = append(rows, []string{scorer, fmt.Sprintf("%.3f", d.Base), fmt.Sprintf("%.3f", d.Candidate), differenceText(d)})
	}
	showTable(out, append(rows,
		[]string{"failed", fmt.Sprint(c.Base.Failed), fmt.Sprint(c.Candidate.Failed)},
		[]string{"paused", fmt.Sprint(c.Base.Paused), fmt.Sprint(c.Candidate.Paused)},
		[]string{"latency", latencyText(c.Base), latencyText(c.Candidate)},
		[]string{"cost", spendingText(c.Base.Spent), spendingText(c.Candidate.Spent)},
	))

	var changed [][]string
	for _, change := range c.Changed {
		changed = append(changed, []string{change.Candidate.Case.ID, change.Candidate.Thread, changeText(change)})
	}
	showCases(out, []string{"CASE", "THREAD", "WHAT CHANGED"}, changed, limit)
}

func differenceText(d eval.Difference) string {
	verdict := "may be chance"
	switch {
	case d.Low > 0:
		verdict = "better"
	case d.High < 0:
		verdict = "worse"
	}
	return fmt.Sprintf("%+.3f (%+.3f to %+.3f), %s", d.Value, d.Low, d.High, verdict)
}

func changeText(c eval.Change) string {
	var parts []string
	if c.Base.Status != c.Candidate.Status {
		parts = append(parts, fmt.Sprintf("%s to %s", c.Base.Status, c.Candidate.Status))
	}
	for _, scorer := range slices.Sorted(maps.Keys(c.Base.Scores)) {
		was := c.Base.Scores[scorer].Value
		if is, ok := c.Candidate.Scores[scorer]; ok && is.Value != was {
			parts = append(parts, fmt.Sprintf("%s %.3g to %.3g", scorer, was, is.Value))
		}
	}
	return strings.Join(parts, ", ")
}

func latencyText(s eval.Summary) string {
	return fmt.Sprintf("median %v, p95 %v", s.Median.Round(time.Millisecond), s.P95.Round(time.Millisecond))
}

func spendingText(s eval.Spending) string {
	text := fmt.Sprintf("%d tokens in %d calls", s.Usage.Total(), s.Calls)
	switch s.Unpriced {
	case s.Calls:
		return text
	case 0:
		return fmt.Sprintf("%.4f for %s", s.Cost, text)
	}
	return fmt.Sprintf("%.4f for %s, %d of them without a price", s.Cost, text, s.Unpriced)
}

func showCases(out *console, header []string, rows [][]string, limit int) {
	shown := rows[:min(len(rows), max(limit, 0))]
	if len(shown) > 0 {
		out.line(plain, "")
		showTable(out, append([][]string{header}, shown...))
	}
	if more := len(rows) - len(shown); more > 0 {
		out.line(dim, "And %d more.", more)
	}
}

func showTable(out *console, rows [][]string) {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	width := len(rows[0])
	for _, row := range rows {
		cells := make([]string, width) // so that short rows don't break the columns
		for i, cell := range row {
			cells[i] = oneLine(cell)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush() // a Builder takes every write
	for line := range strings.Lines(text.String()) {
		out.line(plain, "%s", strings.TrimRight(line, " \n"))
	}
}

// A progressBar redraws one line on a terminal. Elsewhere, as in CI's log, it adds a line now and then.
type progressBar struct {
	log          *console
	terminal     bool
	total        int
	earlier      int // counts the cases that had ended before the start
	start, drawn time.Time
	width        int // of the line on the terminal
}

func newProgressBar(log *console, total int) *progressBar {
	_, terminal := terminalOf(log.w)
	return &progressBar{log: log, terminal: terminal, total: total}
}

func (b *progressBar) show(done, failed, paused int) {
	ended := done + failed + paused
	if b.start.IsZero() {
		b.start = time.Now()
		b.earlier = ended
		if ended > 0 {
			b.log.line(yellow, "Going on: %d of the %d cases have a result from before.", ended, b.total)
		}
	}
	pause := 10 * time.Second
	if b.terminal {
		pause = 100 * time.Millisecond
	}
	if ended < b.total && time.Since(b.drawn) < pause {
		return
	}
	b.drawn = time.Now()
	text := b.text(ended, failed, paused)
	if !b.terminal {
		b.log.line(dim, "%s", text)
		return
	}
	b.width = max(b.width, len(text))
	fmt.Fprintf(b.log.w, "\r%-*s", b.width, text)
}

func (b *progressBar) text(ended, failed, paused int) string {
	const width = 20
	text := fmt.Sprintf("[%-*s] %d/%d", width, strings.Repeat("=", width*ended/b.total), ended, b.total)
	if failed > 0 {
		text += fmt.Sprintf(", %d failed", failed)
	}
	if paused > 0 {
		text += fmt.Sprintf(", %d paused", paused)
	}
	if ran := ended - b.earlier; ran > 0 && ended < b.total {
		left := time.Since(b.start) / time.Duration(ran) * time.Duration(b.total-ended)
		text += fmt.Sprintf(", %v left", left.Round(time.Second))
	}
	return text
}

func (b *progressBar) close() {
	if b.width > 0 {
		fmt.Fprintln(b.log.w)
	}
}
