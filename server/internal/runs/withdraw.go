package runs

import (
	"context"
	"encoding/json"

	"github.com/gyregraph/gyre"
)

// withdraw drops the unfinished tasks of a thread that still stands at a checkpoint.
// Once it has, the thread stands elsewhere, so another attempt changes nothing.
func withdraw(ctx context.Context, thread *gyre.Thread[json.RawMessage], checkpoint string) error {
	head, err := frozen(thread).State(ctx)
	if err != nil || head.ID != checkpoint {
		return err
	}
	_, err = thread.EditAs(ctx, gyre.End, func(*json.RawMessage) gyre.Update { return nil })
	return err
}
