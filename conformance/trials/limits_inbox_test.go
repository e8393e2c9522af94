package trials

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
)

// A full inbox refuses more, and its thread still runs and uses what was accepted.
func TestLimitsOfTheInbox(t *testing.T) {
	capped(t)
	ctx := t.Context()
	var saver checkpoint.Saver = checkpoint.NewMemory()
	if long {
		db := open(encrypted+filepath.Join(t.TempDir(), "gyre.db"), time.Minute)
		defer db.Close()
		saver = db
	}
	adder := must(gyre.NewEntrypoint("adder", func(ctx context.Context, count int) (size int, err error) {
		for range count {
			text, err := gyre.Receive[string](ctx, "text")
			if err != nil {
				return 0, err
			}
			size += len(text)
		}
		return size, nil
	}, gyre.WithSaver(saver)))

	for _, c := range []struct{ size, fit int }{
		{1, checkpoint.MaxItems},
		{1 << 20, checkpoint.MaxInbox>>20 - 1},
		{checkpoint.MaxItemSize, 0},
	} {
		thread := adder.Thread(fmt.Sprint(c.size))
		text := strings.Repeat("x", c.size)
		for range c.fit {
			check(thread.Signal(ctx, "text", text))
		}
		if err := thread.Signal(ctx, "text", text); !errors.Is(err, checkpoint.ErrInboxFull) || !strings.Contains(err.Error(), "limit") {
			t.Errorf("after %d signals of %d bytes, another gave %v", c.fit, c.size, err)
		}
		if got := must(thread.Invoke(ctx, adder.Input(c.fit))); got != c.fit*c.size {
			t.Errorf("%d signals of %d bytes added up to %d", c.fit, c.size, got)
		}
	}

	long := strings.Repeat("n", 201)
	thread := adder.Thread("names")
	for _, err := range []error{thread.Signal(ctx, long, ""), thread.Signal(ctx, "text", "", gyre.IdempotencyKey(long))} {
		if !errors.Is(err, gyre.ErrInput) || !strings.Contains(err.Error(), "200") {
			t.Errorf("a long name or key gave %.300v", err)
		}
	}
}
