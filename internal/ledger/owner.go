package ledger

import "context"

// Owners reaches all that a ledger keeps of one owner, who must be a user.
type Owners interface {
	// CountUnfinished counts the runs of each owner that are active or held.
	CountUnfinished(ctx context.Context) (map[string]int, error)

	// BytesOf adds up the size of an owner's threads with their inboxes, runs and
	// events, of their assistants and crons, and of the items that the database's
	// store has under a namespace. It reads a row for each of those.
	BytesOf(ctx context.Context, owner string, namespace []string) (int64, error)

	// ThreadsOf lists the ids of all an owner's threads, the Temporary and Deleted ones too.
	ThreadsOf(ctx context.Context, owner string) ([]string, error)

	// WebhooksOf lists the reports of an owner's runs that are still to be delivered.
	WebhooksOf(ctx context.Context, owner string) ([]Webhook, error)

	// NoteErasure changes what LastErasure returns, which tells every process to empty its caches.
	NoteErasure(ctx context.Context) error
	LastErasure(ctx context.Context) (string, error)
}
