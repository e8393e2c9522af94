package checkpoint

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
)

// A memoryInbox is guarded by its thread's lock.
type memoryInbox struct {
	lastID int64
	unused []Item     // oldest first
	used   []usedItem // in the order of their use
	keys   map[string]bool
}

// A usedItem is an item that a row used, or only a key that it closed.
type usedItem struct {
	Item
	row        int64 // 0 if its receipt came with no rows
	restorable bool  // whether a rollback puts it back
}

// Send implements [Inbox].
func (m *Memory) Send(ctx context.Context, thread string, item Item) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := item.Fits(0, 0); err != nil {
		return err
	}
	item.Data = bytes.Clone(item.Data)

	m.mu.Lock()
	defer m.mu.Unlock()
	t := m.findOrCreate(thread)
	t.mu.Lock()
	defer t.mu.Unlock()
	in := &t.inbox
	if in.keys[item.Key] {
		return ErrDuplicate
	}
	if err := item.Fits(len(in.unused), in.size()); err != nil {
		return err
	}
	in.lastID++
	item.ID = in.lastID
	item.Time = now()
	in.unused = append(in.unused, item)
	in.take(item.Key)

	t.info.Updated = item.Time
	t.makeDue()
	if t.holder != nil {
		t.holder.news.Announce(item.ID)
	}
	return nil
}

// Items implements [Inbox].
func (m *Memory) Items(ctx context.Context, thread string) ([]Item, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	t := m.find(thread)
	if t == nil {
		return nil, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.inbox.unused), nil
}

// Sweep implements [Inbox].
func (m *Memory) Sweep(ctx context.Context, before time.Time) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for id, t := range m.threads {
		t.mu.Lock()
		if t.holder == nil && len(t.rows) == 0 {
			t.inbox.sweep(before)
			if t.empty() {
				delete(m.threads, id)
			}
		}
		t.mu.Unlock()
	}
	return nil
}

func (c *memoryClaim) HasNews() bool { return c.news.HasNews() }

func (c *memoryClaim) Watch(news func()) (stop func()) { return c.news.Watch(news) }

func (c *memoryClaim) Items(ctx context.Context) ([]Item, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	t := c.thread
	t.mu.Lock()
	defer t.mu.Unlock()
	c.news.MarkRead(t.inbox.lastID)
	return slices.Clone(t.inbox.unused), nil
}

func (c *memoryClaim) Commit(_ context.Context, rows []Row, receipt Receipt) error {
	t := c.thread
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.holder != c {
		return ErrClaimLost
	}
	if len(receipt.Used) == 0 && len(receipt.Closed) == 0 {
		return t.append(rows)
	}
	if err := t.inbox.check(receipt); err != nil {
		return err
	}
	if err := t.append(rows); err != nil {
		return err
	}
	if !c.trimmed {
		t.inbox.trim()
		c.trimmed = true
	}
	var row int64
	if len(rows) > 0 {
		row = t.info.Last
	}
	t.inbox.apply(receipt, row)
	return nil
}

func (c *memoryClaim) Clear(context.Context) error {
	t := c.thread
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.holder != c {
		return ErrClaimLost
	}
	t.inbox = memoryInbox{lastID: t.inbox.lastID}
	c.news.MarkRead(t.inbox.lastID)
	t.replaceLog(nil, 0)
	return nil
}

// newest returns the ID of the newest unused item, or 0.
func (in *memoryInbox) newest() int64 {
	if len(in.unused) == 0 {
		return 0
	}
	return in.unused[len(in.unused)-1].ID
}

func (in *memoryInbox) size() int {
	size := 0
	for _, item := range in.unused {
		size += len(item.Data)
	}
	return size
}

func (in *memoryInbox) take(key string) {
	if key == "" {
		return
	}
	if in.keys == nil {
		in.keys = map[string]bool{}
	}
	in.keys[key] = true
}

// check says why a receipt can't be applied, or returns nil.
func (in *memoryInbox) check(receipt Receipt) error {
	for _, id := range receipt.Used {
		if !slices.ContainsFunc(in.unused, func(item Item) bool { return item.ID == id }) {
			return fmt.Errorf("item %d can't be used: it is not waiting in the inbox", id)
		}
	}
	for _, item := range in.unused {
		closed := item.Key != "" && slices.Contains(receipt.Closed, item.Key)
		if closed && !slices.Contains(receipt.Used, item.ID) {
			return ErrDuplicate
		}
	}
	return nil
}

func (in *memoryInbox) apply(receipt Receipt, row int64) {
	var unused []Item
	for _, item := range in.unused {
		switch {
		case !slices.Contains(receipt.Used, item.ID):
			unused = append(unused, item)
		case item.Transient || row == 0:
			in.used = append(in.used, usedItem{Item: Item{Key: item.Key}, row: row})
		default:
			in.used = append(in.used, usedItem{Item: item, row: row, restorable: true})
		}
	}
	in.unused = unused
	for _, key := range receipt.Closed {
		if !in.keys[key] {
			in.take(key)
			in.used = append(in.used, usedItem{Item: Item{Key: key}, row: row})
		}
	}
}

// trim forgets all but the newest KeptItems items and KeptKeys keys that were used.
func (in *memoryInbox) trim() {
	items, keys := 0, 0
	for i := range slices.Backward(in.used) {
		u := &in.used[i]
		if u.restorable {
			items++
		}
		if u.Key != "" {
			keys++
		}
		if items > KeptItems {
			u.dropData()
		}
		if keys > KeptKeys && !u.restorable {
			delete(in.keys, u.Key)
			u.Key = ""
		}
	}
	in.used = slices.DeleteFunc(in.used, func(u usedItem) bool { return !u.restorable && u.Key == "" })
}

func (u *usedItem) dropData() {
	u.Data = nil
	u.restorable = false
}

// rewind follows a Rewrite that kept the rows from first to last. It returns
// the ID of the newest item that it put back, or 0.
func (in *memoryInbox) rewind(first, last int64) (putBack int64) {
	var kept []usedItem
	for _, u := range in.used {
		switch {
		case u.row <= last:
			if u.row < first {
				u.dropData()
			}
			kept = append(kept, u)
		case u.restorable:
			in.unused = append(in.unused, u.Item)
			putBack = max(putBack, u.ID)
		default:
			delete(in.keys, u.Key)
		}
	}
	in.used = kept
	slices.SortFunc(in.unused, func(a, b Item) int { return cmp.Compare(a.ID, b.ID) })
	return putBack
}

func (in *memoryInbox) sweep(before time.Time) {
	var kept []Item
	for _, item := range in.unused {
		if item.Time.Before(before) {
			delete(in.keys, item.Key)
		} else {
			kept = append(kept, item)
		}
	}
	in.unused = kept
}
