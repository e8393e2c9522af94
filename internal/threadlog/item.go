package threadlog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/codec"
)

// ErrNoInbox means that a saver does not implement [checkpoint.Inbox].
var ErrNoInbox = errors.New("the saver has no inbox (it does not implement checkpoint.Inbox)")

// An Item is an answer, a post or a signal in a thread's inbox. It is stored as JSON.
type Item struct {
	// ID is the inbox's own number for the item.
	ID   int64    `json:"-"`
	Kind ItemKind `json:"kind"`
	// Key, unless empty, lets the inbox take the item only once.
	Key string `json:"key,omitzero"`
	// By is the sender's identity.
	By string `json:"by,omitzero"`
	// Sent is the sender's time, which is the clock that deadlines go by.
	Sent time.Time `json:"sent"`

	// Path is the address of the task that an answer is for.
	Path []string `json:"path,omitempty"`
	// Name is a signal's.
	Name string `json:"name,omitzero"`
	// Value is an answer's or a signal's.
	Value json.RawMessage `json:"value,omitzero"`
	// Writes are a post's, and Version is that of the state they were made for.
	Writes  []Write `json:"writes,omitempty"`
	Version int     `json:"version,omitzero"`
}

// An ItemKind says what an [Item] is.
type ItemKind string

// The kinds of item.
const (
	AnswerItem ItemKind = "answer" // its Key is its question's
	PostItem   ItemKind = "post"
	SignalItem ItemKind = "signal"
)

// Send adds an item to a thread's inbox.
func Send(ctx context.Context, saver checkpoint.Saver, thread string, item *Item) error {
	inbox, ok := saver.(checkpoint.Inbox)
	if !ok {
		return ErrNoInbox
	}
	data, err := codec.Marshal(item)
	if err != nil {
		return err
	}
	// A rollback takes back an answer, since it would only be used again at once.
	return inbox.Send(ctx, thread, checkpoint.Item{Key: item.Key, Transient: item.Kind == AnswerItem, Data: data})
}

// Items returns the unused items of a thread, oldest first. A saver without an inbox has none.
func Items(ctx context.Context, saver checkpoint.Saver, thread string) ([]Item, error) {
	inbox, ok := saver.(checkpoint.Inbox)
	if !ok {
		return nil, nil
	}
	stored, err := inbox.Items(ctx, thread)
	if err != nil {
		return nil, err
	}
	items := make([]Item, len(stored))
	for i := range stored {
		if items[i], err = DecodeItem(stored[i]); err != nil {
			return nil, err
		}
	}
	return items, nil
}

// DecodeItem reads what [Send] stored.
func DecodeItem(stored checkpoint.Item) (Item, error) {
	item := Item{ID: stored.ID}
	if err := codec.Unmarshal(stored.Data, &item); err != nil {
		return item, fmt.Errorf("item %d of its inbox is %w: %w", stored.ID, checkpoint.ErrDamaged, err)
	}
	return item, nil
}
