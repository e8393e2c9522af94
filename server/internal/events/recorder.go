package events

import (
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/ledger"
)

// maxBatch is how many bytes may gather before a run waits for the database.
const maxBatch = 256 << 10

// A run's first few batches go as they come, and so does one after a lull. A
// steady stream of tokens is held to a pace, or each would cost a commit.
const (
	burst = 8
	pace  = 50 * time.Millisecond
)

// A Recorder stores the entries of one attempt at a run, in batches. One
// goroutine calls its methods.
type Recorder struct {
	store  func(ledger.Batch) error
	linger time.Duration
	pacer  *rate.Limiter
	states map[int][]byte // the latest at each depth
	size   int64

	storing sync.Mutex // held from taking a batch until it is stored

	mu     sync.Mutex
	batch  ledger.Batch
	timer  *time.Timer // set while a flush is to come
	closed bool
	err    error
}

// NewRecorder numbers entries on from seq. An entry waits for linger, or for
// the pace, so that others can share its batch.
func NewRecorder(thread, run string, seq int64, linger time.Duration, store func(ledger.Batch) error) *Recorder {
	return &Recorder{
		store: store, linger: linger, pacer: rate.NewLimiter(rate.Every(pace), burst), states: map[int][]byte{},
		batch: ledger.Batch{Thread: thread, Run: run, First: seq + 1, Last: seq},
	}
}

// Record adds an entry. After an error from storing a batch, it returns that.
func (r *Recorder) Record(e Entry) error {
	if e.State != nil {
		depth := len(e.Namespace)
		e.Patch, r.states[depth] = diff(r.states[depth], e.State), e.State.data
	}
	r.mu.Lock()
	before := len(r.batch.Data)
	err := add(&r.batch, e)
	r.size += int64(len(r.batch.Data) - before)
	full := len(r.batch.Data) > maxBatch
	if r.timer == nil {
		r.timer = time.AfterFunc(max(r.linger, min(r.pacer.Reserve().Delay(), pace)), func() { _ = r.Flush() }) // the next call returns the error
	}
	if err == nil {
		err = r.err
	}
	r.mu.Unlock()
	if err == nil && full {
		return r.Flush()
	}
	return err
}

// Size returns how many bytes have been recorded.
func (r *Recorder) Size() int64 { return r.size }

func add(batch *ledger.Batch, e Entry) error {
	e.Time = time.Now().UnixMilli()
	line, err := codec.Marshal(&e)
	if err != nil {
		return err
	}
	batch.Data = append(append(batch.Data, line...), '\n')
	batch.Last++
	return nil
}

// Flush stores what has gathered.
func (r *Recorder) Flush() error {
	r.storing.Lock()
	defer r.storing.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed || r.err != nil || r.batch.Data == nil {
		return r.err
	}
	batch := r.take()
	r.mu.Unlock()
	err := r.store(batch)
	r.mu.Lock()
	r.err = err
	return err
}

// Close stores nothing more. It returns what has gathered, so that the last
// batch can be committed together with the run's status.
func (r *Recorder) Close() (ledger.Batch, error) {
	r.storing.Lock()
	defer r.storing.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	return r.take(), r.err
}

func (r *Recorder) take() ledger.Batch {
	if r.timer != nil {
		r.timer.Stop()
		r.timer = nil
	}
	batch := r.batch
	r.batch.First, r.batch.Data = batch.Last+1, nil
	return batch
}

// Seal ends a run's last batch with its outcome.
func Seal(batch ledger.Batch, outcome *Outcome) (ledger.Batch, error) {
	err := add(&batch, Entry{Kind: End, Outcome: outcome})
	return batch, err
}
