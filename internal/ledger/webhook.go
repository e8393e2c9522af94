package ledger

import (
	"context"
	"time"
)

// Webhooks holds the reports of runs' ends until they are delivered. They are
// added through a [Tx], and outlast their run and its thread.
type Webhooks interface {
	// DueWebhooks lists up to limit of those whose Next is not after the given time.
	DueWebhooks(ctx context.Context, by time.Time, limit int) ([]Webhook, error)

	// UpdateWebhook stores Tries and Next. It returns [ErrConflict] unless the
	// webhook is still there and has had exactly so many tries.
	UpdateWebhook(ctx context.Context, w Webhook, tries int) error

	DeleteWebhook(ctx context.Context, run string) error
}

// A Webhook is a report that has yet to be delivered.
type Webhook struct {
	Run     string
	Owner   string
	Address string
	Body    []byte
	Tries   int       // those that have begun
	Next    time.Time // when to try again
}
