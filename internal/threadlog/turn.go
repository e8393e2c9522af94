package threadlog

import (
	"cmp"
	"context"

	"github.com/gyregraph/gyre/checkpoint"
)

// TurnRuns returns the id of the run that began a thread's present turn, and
// that of the last run with an id that wrote to it. Either may be empty.
func TurnRuns(ctx context.Context, saver checkpoint.Saver, thread string) (first, last string, err error) {
	rows := scanner{saver: saver, thread: thread}
	for rows.seek(newest); ; {
		row, err := rows.next(ctx)
		if err != nil || row.Seq == 0 {
			return "", last, err
		}
		record, err := decodeRow(row)
		if err != nil {
			return "", "", err
		}
		if last = cmp.Or(last, record.Run); record.atRoot() && record.Checkpoint.Source == checkpoint.SourceInput {
			return record.Run, last, nil
		}
	}
}
