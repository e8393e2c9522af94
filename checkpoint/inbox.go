package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// An Inbox is a [Saver] that also keeps what is sent to a thread from outside.
// Sending needs no claim, so it works while the thread runs. The claims of an
// Inbox are [InboxClaim]s.
//
// An item is unused until a [InboxClaim.Commit] stores it as used, together with
// the rows that used it. A thread that has items but no rows is not listed.
type Inbox interface {
	Saver

	// Send durably adds an item to a thread's inbox, and gives it its ID and Time.
	// It makes the thread due now, unless it was due before, and sets its Updated
	// time. The thread need not exist yet. Send returns [ErrDuplicate] if the item's
	// key is taken, and otherwise [ErrInboxFull] past a limit. It keeps no reference to the data.
	Send(ctx context.Context, thread string, item Item) error

	// Items returns the thread's unused items, oldest first. The caller must not change their data.
	Items(ctx context.Context, thread string) ([]Item, error)

	// Sweep deletes the items that were accepted before a moment, from the
	// threads that have no rows and are not claimed.
	Sweep(ctx context.Context, before time.Time) error
}

// An InboxClaim is the claim on a thread that has an inbox. HasNews, Items and
// Watch may be called at the same time as any other method.
//
// Release leaves the thread due now, whatever the summary says, if the inbox has
// an unused item that Items never returned under this claim.
//
// A Rewrite that deletes the newest rows, or all, undoes their receipts: the items
// that they used are unused again, and are news; the Transient ones among them are
// deleted; and the keys that they closed are free. A Rewrite that deletes the oldest
// rows keeps unused items and all keys, and drops the data of the items that those rows used.
type InboxClaim interface {
	Claim

	// HasNews reports whether there may be an unused item that Items has not
	// returned under this claim. It asks no database. It knows of every item whose
	// Send returned before the claim was taken or before the latest Append or Commit
	// of any rows began, and at once of those sent through the same Saver.
	HasNews() bool

	// Items returns the thread's unused items, oldest first. The caller must not change their data.
	Items(ctx context.Context) ([]Item, error)

	// Watch calls news, on another goroutine, if HasNews is true already and soon
	// after it becomes true. Until stop is called, the claim also looks out for what
	// other processes send. A call of news that is under way may outlast stop.
	Watch(news func()) (stop func())

	// Commit is an Append that also applies a receipt, all or none. The receipt belongs
	// to the last of the rows. One that comes with no rows is final: no Rewrite undoes it.
	// Commit returns [ErrDuplicate], and changes nothing, if a key to be closed belongs
	// to an unused item that the receipt does not use. The claim stays good after that.
	Commit(ctx context.Context, rows []Row, receipt Receipt) error

	// Clear deletes the thread's rows and its whole inbox, keys included, and frees the space.
	Clear(ctx context.Context) error
}

// An Item is one thing that was sent to a thread. An Inbox never reads its data.
type Item struct {
	// ID grows with each item of a thread, in the order in which they were accepted.
	ID int64
	// Time is when the item was accepted, to the microsecond.
	Time time.Time
	// Key, unless empty, is taken from now on, also once the item is used.
	Key string
	// Transient marks an item that is deleted, and not put back, when the row that used it is.
	Transient bool
	Data      []byte
}

// A Receipt says what some rows do with a thread's inbox.
type Receipt struct {
	// Used holds the IDs of the unused items that the rows have used.
	Used []int64
	// Closed holds keys that are taken from now on, whether or not an item has had them.
	Closed []string
}

var (
	// ErrDuplicate means that a key is taken in the thread's inbox.
	ErrDuplicate = errors.New("the key was already used on this thread")
	// ErrInboxFull means that an item is past one of the inbox's limits.
	ErrInboxFull = errors.New("the thread's inbox can't take the item")
)

// The limits of one thread's inbox.
const (
	MaxItems    = 1000     // unused items
	MaxItemSize = 32 << 20 // bytes in one item
	MaxInbox    = 64 << 20 // bytes in all unused items
	MaxKey      = 512      // bytes; a key is any text, NUL included
)

// What an inbox remembers of used items, besides all that the latest claim to use any has used.
const (
	KeptKeys  = 10_000 // the newest keys stay taken
	KeptItems = 100    // the newest items can be put back
)

// Fits returns an [ErrInboxFull] that names the limit, unless the item fits
// in an inbox that has so many unused items, of so many bytes in all.
func (item Item) Fits(items, bytes int) error {
	switch {
	case len(item.Key) > MaxKey:
		return fmt.Errorf("%w: its key has %d bytes, and the limit is %d", ErrInboxFull, len(item.Key), MaxKey)
	case len(item.Data) > MaxItemSize:
		return fmt.Errorf("%w: it has %d bytes, and the limit is %d MiB", ErrInboxFull, len(item.Data), MaxItemSize>>20)
	case items >= MaxItems:
		return fmt.Errorf("%w: %d items are waiting, which is the limit", ErrInboxFull, items)
	case bytes+len(item.Data) > MaxInbox:
		return fmt.Errorf("%w: %d bytes are waiting, and the limit is %d MiB", ErrInboxFull, bytes, MaxInbox>>20)
	}
	return nil
}
