package checkpoint

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gyregraph/gyre/internal/news"
)

// Memory is a [Saver] and an [Inbox] whose threads last as long as the process.
type Memory struct {
	mu      sync.RWMutex // taken before any thread's lock
	threads map[string]*memoryThread
}

// NewMemory returns an empty Memory.
func NewMemory() *Memory {
	return &Memory{threads: map[string]*memoryThread{}}
}

func (m *Memory) find(thread string) *memoryThread {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.threads[thread]
}

// findOrCreate is called with m.mu held.
func (m *Memory) findOrCreate(thread string) *memoryThread {
	t := m.threads[thread]
	if t == nil {
		created := time.Now().UTC()
		t = &memoryThread{info: Thread{ID: thread, Epoch: rand.Int64(), Created: created, Updated: created}}
		m.threads[thread] = t
	}
	return t
}

// Claim implements [Saver].
func (m *Memory) Claim(ctx context.Context, thread string) (Claim, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	t := m.findOrCreate(thread)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.holder != nil {
		return nil, ErrBusy
	}
	c := &memoryClaim{saver: m, thread: t, claimed: t.info}
	if len(t.rows) > 0 {
		c.claimed.Tail = Tail(t.rows[len(t.rows)-1])
	}
	c.news.Announce(t.inbox.newest())
	t.holder = c
	return c, nil
}

// Read implements [Saver].
func (m *Memory) Read(ctx context.Context, thread string, before int64, limit int) (Page, error) {
	if err := ctx.Err(); err != nil {
		return Page{}, err
	}
	t := m.find(thread)
	if t == nil {
		return Page{}, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	page := Page{Epoch: t.info.Epoch}
	for seq := min(before, t.info.Last+1); seq > t.first() && len(page.Rows) < limit; seq-- {
		page.Rows = append(page.Rows, Row{Seq: seq - 1, Data: t.rows[seq-1-t.first()]})
	}
	return page, nil
}

// List implements [Saver].
func (m *Memory) List(ctx context.Context, query Query) ([]Thread, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var found []Thread
	m.mu.RLock()
	for _, t := range m.threads {
		t.mu.Lock()
		if t.matches(query) {
			found = append(found, t.info)
		}
		t.mu.Unlock()
	}
	m.mu.RUnlock()
	slices.SortFunc(found, func(a, b Thread) int { return strings.Compare(a.ID, b.ID) })
	if query.Limit > 0 && len(found) > query.Limit {
		found = found[:query.Limit]
	}
	return found, nil
}

// A memoryThread's methods are called with its lock held.
type memoryThread struct {
	mu     sync.Mutex
	info   Thread
	holder *memoryClaim
	rows   [][]byte // the last one is row info.Last
	block  []byte   // new rows are copied to its spare capacity
	inbox  memoryInbox
}

func (t *memoryThread) first() int64 { return t.info.Last - int64(len(t.rows)) + 1 }

func (t *memoryThread) empty() bool { return len(t.rows) == 0 && len(t.inbox.unused) == 0 }

func (t *memoryThread) matches(q Query) bool {
	return len(t.rows) > 0 && t.info.ID > q.After && strings.HasPrefix(t.info.ID, q.Prefix) &&
		(q.Status == "" || t.info.Status == q.Status) &&
		(q.UpdatedBefore.IsZero() || t.info.Updated.Before(q.UpdatedBefore)) &&
		(q.DueBy.IsZero() || !t.info.Due.IsZero() && !t.info.Due.After(q.DueBy))
}

// makeDue makes the thread due now, unless it was due before.
func (t *memoryThread) makeDue() {
	if moment := now(); t.info.Due.IsZero() || t.info.Due.After(moment) {
		t.info.Due = moment
	}
}

// now returns the time as a database would keep it.
func now() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }

func (t *memoryThread) append(rows []Row) error {
	last := t.info.Last
	for _, row := range rows {
		if row.Seq < 1 || row.Seq > math.MaxUint32 || last != 0 && row.Seq != last+1 {
			return fmt.Errorf("row %d can't follow row %d", row.Seq, last)
		}
		last = row.Seq
	}
	for _, row := range rows {
		t.add(row.Data)
	}
	t.info.Last = last
	return nil
}

// maxBlock bounds the memory that a thread holds in reserve.
const maxBlock = 32 << 10

// add copies data to the end of the log. Rows share blocks, which grow with
// the thread, so that most steps allocate nothing.
func (t *memoryThread) add(data []byte) {
	if len(data) > cap(t.block)-len(t.block) {
		t.block = make([]byte, 0, max(len(data), min(2*cap(t.block), maxBlock)))
	}
	start := len(t.block)
	t.block = append(t.block, data...)
	t.rows = append(t.rows, slices.Clip(t.block[start:]))
}

// replaceLog makes rows, which end with row last, the whole log. It copies them,
// which lets go of the blocks that they shared with deleted rows.
func (t *memoryThread) replaceLog(rows [][]byte, last int64) {
	t.rows = nil
	t.block = nil
	for _, data := range rows {
		t.add(data)
	}
	t.info.Last = last
	t.info.Epoch = rand.Int64()
}

type memoryClaim struct {
	saver   *Memory
	thread  *memoryThread
	claimed Thread
	news    news.Tracker
	trimmed bool // whether it has trimmed the used items, which it does before using any
}

func (c *memoryClaim) Thread() Thread { return c.claimed }

// OnLost does nothing: the claim can't outlive the process that holds the threads.
func (c *memoryClaim) OnLost(func()) {}

func (c *memoryClaim) Append(_ context.Context, rows []Row) error {
	t := c.thread
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.holder != c {
		return ErrClaimLost
	}
	return t.append(rows)
}

func (c *memoryClaim) Rewrite(_ context.Context, first, last int64, replace []Row) error {
	t := c.thread
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.holder != c {
		return ErrClaimLost
	}
	first = max(first, t.first())
	last = min(last, t.info.Last)
	var kept [][]byte
	if first <= last {
		kept = slices.Clone(t.rows[first-t.first() : last-t.first()+1])
	} else {
		last = 0
	}
	for _, row := range replace {
		if row.Seq < first || row.Seq > last {
			return fmt.Errorf("row %d can't be replaced: it is not among those kept", row.Seq)
		}
		kept[row.Seq-first] = row.Data
	}
	t.replaceLog(kept, last)
	if putBack := t.inbox.rewind(first, last); putBack != 0 {
		t.makeDue()
		c.news.PutBack(putBack)
	}
	return nil
}

func (c *memoryClaim) Release(_ context.Context, summary *Summary) error {
	c.saver.mu.Lock()
	defer c.saver.mu.Unlock()
	t := c.thread
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.holder != c {
		return ErrClaimLost
	}
	t.holder = nil
	if t.empty() {
		delete(c.saver.threads, t.info.ID)
		return nil
	}
	if summary != nil {
		t.info.Status = summary.Status
		t.info.Due = summary.Due.UTC().Truncate(time.Microsecond)
		t.info.Updated = time.Now().UTC()
	}
	if t.inbox.newest() > c.news.Read() {
		t.makeDue()
	}
	return nil
}
