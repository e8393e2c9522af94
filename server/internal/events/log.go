package events

import (
	"context"
	"sync"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/engine"
	"github.com/gyregraph/gyre/internal/groupcommit"
	"github.com/gyregraph/gyre/internal/ledger"
)

// A Log stores the entries of a process's recorders, and lets its readers find
// those.
type Log struct {
	stored ledger.Events
	saver  checkpoint.Saver // has the threads that entries point into
	// program returns a graph that is served, or nil.
	program func(graph string) *engine.Program
	hub     *Hub // is told of each thread that has new entries in the database

	commits groupcommit.Queue[*Recorder]

	mu        sync.Mutex
	recorders map[string]*Recorder  // by thread
	due       map[int64][]*Recorder // by when they are to be stored, in Unix nanoseconds
}

// NewLog returns a log that keeps its entries in stored, and tells hub of them.
func NewLog(stored ledger.Events, saver checkpoint.Saver, program func(graph string) *engine.Program, hub *Hub) *Log {
	l := &Log{stored: stored, saver: saver, program: program, hub: hub}
	l.recorders = map[string]*Recorder{}
	l.due = map[int64][]*Recorder{}
	l.commits.Store = l.store
	l.commits.MaxItems = 256
	// One large batch, or one locked thread, must not hold up all streams.
	l.commits.Lanes = 4
	l.commits.Overtake = tick
	return l
}

// recorderOf returns the recorder of the run that this process executes on a thread, or nil.
func (l *Log) recorderOf(thread string) *Recorder {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.recorders[thread]
}

func (l *Log) add(r *Recorder) {
	l.mu.Lock()
	l.recorders[r.thread] = r
	l.mu.Unlock()
	l.hub.Wake(r.thread)
}

func (l *Log) remove(r *Recorder) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.recorders[r.thread] == r {
		delete(l.recorders, r.thread)
	}
}

// storeAt has a recorder's entries stored, with those of all others that name the same moment.
func (l *Log) storeAt(r *Recorder, moment time.Time) {
	key := moment.UnixNano()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.due[key] == nil {
		time.AfterFunc(time.Until(moment), func() { l.storeDue(key) })
	}
	l.due[key] = append(l.due[key], r)
}

func (l *Log) storeDue(key int64) {
	l.mu.Lock()
	due := l.due[key]
	delete(l.due, key)
	l.mu.Unlock()
	var tickets []groupcommit.Ticket[*Recorder]
	for _, r := range due {
		tickets = append(tickets, r.enqueue())
	}
	for _, ticket := range tickets {
		l.commits.Wait(ticket)
	}
}

// store commits what some recorders have gathered.
func (l *Log) store(recorders []*Recorder) {
	var batches []ledger.Batch
	var owners []*Recorder
	for _, r := range recorders {
		batch, err := r.takeBatch()
		if err != nil || batch.Data == nil {
			r.noteStored(batch, err)
			continue
		}
		batches = append(batches, batch)
		owners = append(owners, r)
	}
	if len(batches) > 0 {
		l.commit(owners, batches)
	}
}

// commit stores a batch for each of the recorders, and tells them how it went.
func (l *Log) commit(recorders []*Recorder, batches []ledger.Batch) {
	// Whatever stops a run, what it did must still be stored.
	added, err := l.stored.Append(context.Background(), batches)
	for i, r := range recorders {
		switch {
		case err != nil:
			r.noteStored(batches[i], err)
		case !added[r.run]:
			r.noteStored(batches[i], ErrSuperseded)
		default:
			r.noteStored(batches[i], nil)
			l.hub.Notify(r.thread)
		}
	}
}
