package server

import (
	"errors"
	"fmt"
	"time"

	"github.com/gyregraph/gyre/server/internal/quota"
	"github.com/gyregraph/gyre/server/internal/runs"
)

// Limits bounds what clients can make a server do. A zero field has its default.
type Limits struct {
	Body     int64 // bytes in a request, beyond which it gets 413; 16 MiB
	Nesting  int   // levels of JSON in a request, beyond which it gets 422; 100
	PageSize int   // items in a page, a batch or a list of ids, beyond which 422; 1,000

	Requests    int // in progress in this process, streams included, beyond which 429; 10,000
	Queue       int // unfinished runs, beyond which 429; 100,000
	ThreadQueue int // unfinished runs on one thread, beyond which 429; 1,000
	Running     int // runs that the default executor executes at once; 2,000

	// These are for each user that [Authenticate] names. Beyond UserRunning runs
	// wait, and beyond the others a request gets 429.
	UserRequests int   // in progress in this process; a tenth of Requests, and at least 100
	UserRate     int   // requests a second to this process, of which ten seconds' worth may come at once; 200
	UserQueue    int   // unfinished runs; a tenth of Queue, and at least 100
	UserRunning  int   // runs that one process executes at once; a quarter of its slots, and at most 100
	UserCrons    int   // 1,000
	UserBytes    int64 // stored in threads, runs, assistants, crons and the database's store; 10 GiB

	RunEvents int64 // bytes of events from one run, beyond which it fails; 1 GiB

	KeepEvents time.Duration // how long after its end a run's stream can be replayed; an hour
	ThreadTTL  time.Duration // how long an unused thread lasts, unless a client says otherwise; for ever
	Drain      time.Duration // how long [Server.Serve] waits for steps when it stops; 25 seconds
}

// complete fills in the defaults.
func (l *Limits) complete() error {
	// A program may give the largest number for no limit, and sums are made with these.
	const plenty = 100_000_000
	l.Requests = min(l.Requests, plenty)
	l.UserRate = min(l.UserRate, plenty)
	l.PageSize = min(l.PageSize, plenty)
	shared := errors.Join(
		limit("Body", &l.Body, 16<<20),
		limit("Nesting", &l.Nesting, 100),
		limit("PageSize", &l.PageSize, 1000),
		limit("Requests", &l.Requests, 10_000),
		limit("Queue", &l.Queue, 100_000),
		limit("ThreadQueue", &l.ThreadQueue, 1000),
		limit("Running", &l.Running, 2000),
	)
	return errors.Join(
		shared, // on which some of these defaults rest
		limit("UserRequests", &l.UserRequests, max(100, l.Requests/10)),
		limit("UserRate", &l.UserRate, 200),
		limit("UserQueue", &l.UserQueue, max(100, l.Queue/10)),
		limit("UserRunning", &l.UserRunning, 0),
		limit("UserCrons", &l.UserCrons, 1000),
		limit("UserBytes", &l.UserBytes, 10<<30),
		limit("RunEvents", &l.RunEvents, 1<<30),
		limit("KeepEvents", &l.KeepEvents, time.Hour),
		limit("ThreadTTL", &l.ThreadTTL, 0),
		limit("Drain", &l.Drain, 25*time.Second),
	)
}

func (l *Limits) forRuns() runs.Limits {
	return runs.Limits{
		Quota:       quota.Limits{Queue: l.Queue, UserQueue: l.UserQueue, UserCrons: l.UserCrons, UserBytes: l.UserBytes},
		ThreadQueue: l.ThreadQueue,
		UserRunning: l.UserRunning,
		RunEvents:   l.RunEvents,
		KeepEvents:  l.KeepEvents,
		ThreadTTL:   l.ThreadTTL,
	}
}

func limit[T ~int | ~int64](name string, value *T, standard T) error {
	if *value < 0 {
		return fmt.Errorf("the limit %s is negative", name)
	}
	if *value == 0 {
		*value = standard
	}
	return nil
}
