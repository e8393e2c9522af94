package ledger

import (
	"context"
	"time"
)

// Assistants stores every version of each assistant, and which is current.
type Assistants interface {
	// AddVersion stores a version and makes it current. Version 1 creates the
	// assistant. Any version but the one after Newest is an [ErrConflict].
	AddVersion(ctx context.Context, version Assistant) error

	// UseVersion makes a stored version current.
	UseVersion(ctx context.Context, id string, version int, now time.Time) error

	// Assistant and Assistants return current versions.
	Assistant(ctx context.Context, id string) (Assistant, error)
	Assistants(ctx context.Context, owner string) ([]Assistant, error)

	// Versions lists an assistant's versions, newest first.
	Versions(ctx context.Context, id string) ([]Assistant, error)

	// DeleteAssistant also deletes its versions and its crons.
	DeleteAssistant(ctx context.Context, id string) error
}

// An Assistant is one version of a graph's settings.
type Assistant struct {
	ID, Owner string
	Version   int
	Data      []byte // the ledger never reads it
	Saved     time.Time

	// The ledger sets these.
	Newest           int
	Created, Updated time.Time
}
