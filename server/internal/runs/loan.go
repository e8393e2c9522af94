package runs

import (
	"context"
	"sync/atomic"

	"github.com/gyregraph/gyre/checkpoint"
)

// Lend returns a saver through which a run gets the claim that the service took
// for it, and holds from before the run is marked as running until after it is
// marked as over. So no second lease is needed to tell whether a run is alive.
func Lend(saver checkpoint.Saver) checkpoint.Saver { return lender{saver} }

type lender struct{ checkpoint.Saver }

func (l lender) Claim(ctx context.Context, thread string) (checkpoint.Claim, error) {
	if loan := loanIn(ctx, thread); loan != nil && !loan.lent.Swap(true) {
		return loan, nil
	}
	return l.Saver.Claim(ctx, thread)
}

func (l lender) Read(ctx context.Context, thread string, before int64, limit int) (checkpoint.Page, error) {
	page, err := l.Saver.Read(ctx, thread, before, limit)
	if loan := loanIn(ctx, thread); loan != nil && ctx.Err() == nil {
		err = loan.note(err)
	}
	return page, err
}

// A loan is a claim that its borrower can't release. It keeps the summary that
// the borrower leaves until the service ends it.
type loan struct {
	checkpoint.Claim
	thread  string
	lent    atomic.Bool
	summary *checkpoint.Summary
	broken  atomic.Pointer[error] // the database's failure, which is not the run's
}

// claim takes a thread's claim, to lend it to the engine.
func (s *Service) claim(ctx context.Context, thread string) (*loan, error) {
	claim, err := s.saver.Claim(ctx, thread)
	if err != nil {
		return nil, err
	}
	return &loan{Claim: claim, thread: thread}, nil
}

type loanKey struct{}

// into offers the loan to the first who claims its thread with the returned context.
func (l *loan) into(ctx context.Context) context.Context { return context.WithValue(ctx, loanKey{}, l) }

func loanIn(ctx context.Context, thread string) *loan {
	if l, ok := ctx.Value(loanKey{}).(*loan); ok && l.thread == thread {
		return l
	}
	return nil
}

func (l *loan) Append(ctx context.Context, rows []checkpoint.Row) error {
	return l.note(l.Claim.Append(ctx, rows))
}

func (l *loan) Release(_ context.Context, summary *checkpoint.Summary) error {
	l.summary = summary
	return nil
}

// note passes on an error, and remembers it as the database's.
func (l *loan) note(err error) error {
	if err != nil {
		l.broken.Store(&err)
	}
	return err
}

// storageError returns the database's failure, if it had one under this claim.
func (l *loan) storageError() error {
	if broken := l.broken.Load(); broken != nil {
		return *broken
	}
	return nil
}

// end really releases the claim.
func (l *loan) end(ctx context.Context) error {
	return l.Claim.Release(context.WithoutCancel(ctx), l.summary)
}
