package threadlog

import (
	"context"

	"github.com/gyregraph/gyre/checkpoint"
)

// TurnRuns returns the id of the run that began a thread's present turn, and
// that of the last run with an id that wrote to it. Either may be empty. The
// caller holds the thread's claim.
func TurnRuns(ctx context.Context, saver checkpoint.Saver, thread string) (first, last string, err error) {
	scan := scanner{saver: saver, thread: thread}
	for e, err := range scan.newestFirst(ctx) {
		if err != nil {
			return "", "", err
		}
		if last == "" {
			last = e.Run
		}
		if e.atRoot() && e.Checkpoint.Source == checkpoint.SourceInput {
			return e.Run, last, nil
		}
	}
	return "", last, nil
}

// PrivateFields returns the fields that any of a thread's checkpoints keeps
// private. It reads the whole log, as the head knows only of its own branch.
func PrivateFields(ctx context.Context, saver checkpoint.Saver, thread string) (map[string]bool, error) {
	return scanned(saver, thread, func(scan *scanner) (map[string]bool, error) {
		fields := map[string]bool{}
		for e, err := range scan.newestFirst(ctx) {
			if err != nil {
				return nil, err
			}
			if e.atRoot() && e.Checkpoint.Base != nil {
				for _, name := range e.Checkpoint.Base.Private {
					fields[name] = true
				}
			}
		}
		return fields, nil
	})
}
