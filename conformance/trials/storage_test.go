package trials

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/gyregraph/gyre/checkpoint"
)

var errDisk = errors.New("the disk failed")

// A faulty saver fails its nth call. If that lands, only its reply is lost.
type faulty struct {
	checkpoint.Inbox
	n     int64
	lands bool
	calls atomic.Int64

	harmless bool // the call was a release, by which time all is stored
}

func (f *faulty) due() bool { return f.calls.Add(1) == f.n }

func (f *faulty) write(write func() error) error {
	switch {
	case !f.due():
		return write()
	case f.lands:
		return errors.Join(errDisk, write())
	}
	return errDisk
}

func (f *faulty) Read(ctx context.Context, thread string, before int64, limit int) (checkpoint.Page, error) {
	if f.due() {
		return checkpoint.Page{}, errDisk
	}
	return f.Inbox.Read(ctx, thread, before, limit)
}

func (f *faulty) Items(ctx context.Context, thread string) ([]checkpoint.Item, error) {
	if f.due() {
		return nil, errDisk
	}
	return f.Inbox.Items(ctx, thread)
}

func (f *faulty) Send(ctx context.Context, thread string, item checkpoint.Item) error {
	return f.write(func() error { return f.Inbox.Send(ctx, thread, item) })
}

func (f *faulty) Claim(ctx context.Context, thread string) (checkpoint.Claim, error) {
	if f.due() {
		return nil, errDisk
	}
	claim, err := f.Inbox.Claim(ctx, thread)
	if err != nil {
		return nil, err
	}
	return faultyClaim{claim.(checkpoint.InboxClaim), f}, nil
}

type faultyClaim struct {
	checkpoint.InboxClaim
	saver *faulty
}

func (c faultyClaim) Append(ctx context.Context, rows []checkpoint.Row) error {
	return c.saver.write(func() error { return c.InboxClaim.Append(ctx, rows) })
}

func (c faultyClaim) Commit(ctx context.Context, rows []checkpoint.Row, receipt checkpoint.Receipt) error {
	return c.saver.write(func() error { return c.InboxClaim.Commit(ctx, rows, receipt) })
}

func (c faultyClaim) Items(ctx context.Context) ([]checkpoint.Item, error) {
	if c.saver.due() {
		return nil, errDisk
	}
	return c.InboxClaim.Items(ctx)
}

func (c faultyClaim) Release(ctx context.Context, summary *checkpoint.Summary) error {
	if c.saver.due() {
		c.saver.harmless = true
		return errors.Join(errDisk, c.InboxClaim.Release(ctx, nil)) // as when the claim runs out
	}
	return c.InboxClaim.Release(ctx, summary)
}

// TestEveryStorageCallFails repeats the failed call on the same graph, which
// remembers threads, or on a new one.
func TestEveryStorageCallFails(t *testing.T) {
	t.Parallel()
	want := unbroken(t)
	cases := []struct{ lands, restarts bool }{{true, false}, {false, true}, {false, false}, {true, true}}
	for _, kind := range jobKinds {
		for _, c := range cases[:sized(2, len(cases))] {
			t.Run(fmt.Sprintf("%s/%+v", kind, c), func(t *testing.T) {
				t.Parallel()
				for n := int64(1); !t.Failed(); n++ {
					saver := &faulty{Inbox: checkpoint.NewMemory(), n: n, lands: c.lands}
					start := func() job {
						return newJobs(saver, saver.Inbox, func(_, name, _ string, recorded bool) {
							if recorded {
								t.Errorf("storage call %d: %s ran again though its result was stored", n, name)
							}
						})[kind]
					}
					calls, reported := start(), false
					for i, want := range want[kind] {
						got, err := calls[i](t.Context(), "t")
						if errors.Is(err, errDisk) {
							if reported = true; c.restarts {
								calls = start()
							}
							got, err = calls[i](t.Context(), "t")
						}
						if got != want || err != nil {
							t.Fatalf("storage call %d, call %d: %v\n got %s\nwant %s", n, i, err, got, want)
						}
					}
					if saver.calls.Load() < n {
						t.Logf("%d calls failed in turn", n-1)
						return
					}
					if !reported && !saver.harmless {
						t.Errorf("the failure of storage call %d was not reported", n)
					}
				}
			})
		}
	}
}
