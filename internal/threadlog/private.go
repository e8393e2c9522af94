package threadlog

import (
	"context"
	"errors"

	"github.com/gyregraph/gyre/checkpoint"
)

// PrivateFields returns the fields that any of a thread's checkpoints keeps
// private. It reads the whole log, as the head knows only of its own branch.
func PrivateFields(ctx context.Context, saver checkpoint.Saver, thread string) (map[string]bool, error) {
	fields := map[string]bool{}
	scan := scanner{saver: saver, thread: thread}
	for scan.seek(newest); ; {
		row, err := scan.next(ctx)
		if errors.Is(err, errRewritten) {
			return PrivateFields(ctx, saver, thread)
		} else if err != nil || row.Seq == 0 {
			return fields, err
		}
		record, err := decodeRow(row)
		if err != nil {
			return nil, err
		}
		if record.atRoot() && record.Checkpoint.Base != nil {
			for _, name := range record.Checkpoint.Base.Private {
				fields[name] = true
			}
		}
	}
}
