package gyre

import (
	"sync"
	"sync/atomic"
)

// parallel calls do for 0 to n-1 and waits for all. The caller starts on the
// queue itself, and one spare goroutine always stands by to go on with it. So
// quick jobs need few goroutines, and jobs that block all overlap.
//
// Each added goroutine takes one of the slots, if that is not nil. The caller
// needs none, so nested calls cannot deadlock.
func parallel(n int, slots chan struct{}, do func(i int)) {
	q := &queue{n: int64(n), slots: slots, do: do}
	if slots != nil {
		q.emptied = make(chan struct{})
	}
	// Deferred, because a job may end the caller's goroutine.
	defer q.helpers.Wait()
	defer q.abandon()
	q.work()
}

type queue struct {
	n       int64
	do      func(int)
	next    atomic.Int64
	spare   atomic.Bool
	helpers sync.WaitGroup
	slots   chan struct{}
	emptied chan struct{}
}

func (q *queue) work() {
	for {
		i := q.next.Add(1) - 1
		switch {
		case i >= q.n:
			return
		case i == q.n-1:
			q.close()
		case !q.spare.Load() && q.spare.CompareAndSwap(false, true):
			q.helpers.Add(1)
			go q.help()
		}
		q.do(int(i))
	}
}

// abandon drops the jobs that have not started.
func (q *queue) abandon() {
	if q.next.Swap(q.n) < q.n {
		q.close()
	}
}

func (q *queue) close() {
	if q.emptied != nil {
		close(q.emptied)
	}
}

func (q *queue) help() {
	defer q.helpers.Done()
	if q.slots != nil {
		select {
		case q.slots <- struct{}{}:
			defer func() { <-q.slots }()
		case <-q.emptied:
			return
		}
	}
	q.spare.Store(false)
	q.work()
}
