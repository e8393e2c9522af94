package runs

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/gyregraph/gyre/checkpoint"
)

// Lend returns a saver through which a run gets the claim that the service took
// for it, and holds from before the run is marked as running until after it is
// marked as over. So no second lease is needed to tell whether a run is alive.
//
// The inbox is the saver's own, which a wrapper around that may hide.
func Lend(saver checkpoint.Saver, inbox checkpoint.Inbox) checkpoint.Inbox {
	return lender{Inbox: inbox, saver: saver}
}

type lender struct {
	checkpoint.Inbox
	saver checkpoint.Saver
}

func (l lender) Claim(ctx context.Context, thread string) (checkpoint.Claim, error) {
	loan := loanIn(ctx, thread)
	switch {
	case loan != nil && !loan.lent.Swap(true):
		return loan, nil
	case loan != nil && loan.returned.Load():
		// The engine would do other work before the run's own, which takes a run of its own here.
		return nil, errOtherWorkFirst
	}
	return l.saver.Claim(ctx, thread)
}

var errOtherWorkFirst = errors.New("the thread has other work to do first")

func (l lender) Read(ctx context.Context, thread string, before int64, limit int) (checkpoint.Page, error) {
	page, err := l.saver.Read(ctx, thread, before, limit)
	if loan := loanIn(ctx, thread); loan != nil && ctx.Err() == nil {
		err = loan.note(err)
	}
	return page, err
}

// A loan is a claim that its borrower can't release. It keeps the summary that
// the borrower leaves until the service ends it.
type loan struct {
	checkpoint.Claim
	inbox          checkpoint.InboxClaim // the same claim
	thread         string
	lent, returned atomic.Bool
	summary        *checkpoint.Summary
	broken         atomic.Pointer[error]  // the database's failure, which is not the run's
	onStored       func([]checkpoint.Row) // unless nil, is told of the rows that the borrower has added
	// withholds, unless nil, chooses the items that the borrower does not get.
	withholds func(checkpoint.Item) bool

	wrote    atomic.Bool  // the borrower has stored something
	written  atomic.Int64 // and so many bytes
	hadItems atomic.Bool  // the inbox was not empty when somebody read it
	unread   atomic.Bool  // the service has read items that the borrower has not
}

var _ checkpoint.InboxClaim = (*loan)(nil)

// claim takes a thread's claim, to lend it to the engine.
func (s *Service) claim(ctx context.Context, thread string) (*loan, error) {
	claim, err := s.saver.Claim(ctx, thread)
	if err != nil {
		return nil, err
	}
	inbox, ok := claim.(checkpoint.InboxClaim)
	if !ok { // a wrapper hides it
		inbox = s.ledger.HeldClaim(thread)
	}
	if inbox == nil {
		return nil, errors.Join(checkpoint.ErrClaimLost, claim.Release(ctx, nil))
	}
	return &loan{Claim: claim, inbox: inbox, thread: thread}, nil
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
	l.count(rows)
	return l.stored(rows, l.Claim.Append(ctx, rows))
}

// stored passes on the error of a write, and tells of its rows if there is none.
func (l *loan) stored(rows []checkpoint.Row, err error) error {
	if err == nil && l.onStored != nil {
		l.onStored(rows)
	}
	return l.note(err)
}

func (l *loan) Commit(ctx context.Context, rows []checkpoint.Row, receipt checkpoint.Receipt) error {
	l.count(rows)
	err := l.inbox.Commit(ctx, rows, receipt)
	if errors.Is(err, checkpoint.ErrDuplicate) {
		return err // an answer came just in time, and nothing is broken
	}
	return l.stored(rows, err)
}

func (l *loan) count(rows []checkpoint.Row) {
	l.wrote.Store(true)
	for _, row := range rows {
		l.written.Add(int64(len(row.Data)))
	}
}

func (l *loan) Clear(ctx context.Context) error { return l.inbox.Clear(ctx) }

func (l *loan) Watch(news func()) (stop func()) { return l.inbox.Watch(news) }

func (l *loan) HasNews() bool { return l.unread.Load() || l.inbox.HasNews() }

func (l *loan) Items(ctx context.Context) ([]checkpoint.Item, error) {
	l.unread.Store(false)
	items, err := l.inbox.Items(ctx)
	if len(items) > 0 {
		l.hadItems.Store(true)
	}
	if l.withholds != nil {
		items = slices.DeleteFunc(items, l.withholds)
	}
	if ctx.Err() != nil {
		return items, err
	}
	return items, l.note(err)
}

// acknowledge keeps the inbox's present items from making the thread due at its
// release. To the borrower they are still news.
func (l *loan) acknowledge(ctx context.Context) error {
	if !l.inbox.HasNews() {
		return nil
	}
	_, err := l.Items(ctx)
	l.unread.Store(true)
	return err
}

func (l *loan) Release(_ context.Context, summary *checkpoint.Summary) error {
	l.summary = summary
	l.returned.Store(true)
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
