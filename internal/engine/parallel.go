package engine

import (
	"context"
	"sync"
	"sync/atomic"
)

// parallel calls do for 0 to n-1 and waits for all. The caller starts on the
// queue itself, and one spare goroutine always stands by to go on with it. So
// quick jobs need few goroutines, and jobs that block all overlap.
//
// Each added goroutine takes a slot from each of the pools. The caller needs
// none, so nested calls cannot deadlock. A job that ends its goroutine cancels
// the others.
func parallel(ctx context.Context, n int, pools []chan struct{}, do func(ctx context.Context, i int)) {
	q := newQueue(ctx, n, pools, do)
	defer q.close()
	q.work()
}

// A queue holds the jobs of one call of parallel.
type queue struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	n       int64
	do      func(context.Context, int)
	next    atomic.Int64 // the first job that nobody has taken
	spare   atomic.Bool  // a helper has been started, and has not begun to work
	helpers sync.WaitGroup
	pools   []chan struct{}
	// admit, unless nil, holds the spare goroutine back while the jobs wait only for each other.
	admit   func()
	emptied chan struct{} // closed once the last job is taken, if there are pools
}

func newQueue(ctx context.Context, n int, pools []chan struct{}, do func(ctx context.Context, i int)) *queue {
	q := &queue{n: int64(n), pools: pools, do: do}
	if len(pools) > 0 {
		q.emptied = make(chan struct{})
	}
	q.ctx, q.cancel = context.WithCancelCause(ctx)
	return q
}

// close waits for the jobs that still run.
func (q *queue) close() {
	q.helpers.Wait()
	q.cancel(nil)
}

// work does jobs until none is left.
func (q *queue) work() {
	exited := true
	defer func() {
		if exited {
			q.cancel(ErrGoexit)
			q.drain() // the jobs that are left see the context and end at once
		}
	}()
	q.drain()
	exited = false
}

func (q *queue) drain() {
	for {
		i := q.next.Add(1) - 1
		switch {
		case i >= q.n:
			return
		case i == q.n-1:
			if q.emptied != nil {
				close(q.emptied)
			}
		case !q.spare.Load() && q.spare.CompareAndSwap(false, true):
			q.helpers.Add(1)
			go q.help()
		}
		q.do(q.ctx, int(i))
	}
}

func (q *queue) help() {
	defer q.helpers.Done()
	withSlots(q.pools, q.emptied, func() {
		if q.admit != nil {
			q.admit()
		}
		q.spare.Store(false)
		q.work()
	})
}

// withSlots calls work while it holds a slot of each pool. It gives up if done is closed first.
func withSlots(pools []chan struct{}, done <-chan struct{}, work func()) {
	held := 0
	defer func() {
		for _, pool := range pools[:held] {
			<-pool
		}
	}()
	for ; held < len(pools); held++ {
		select {
		case pools[held] <- struct{}{}:
		case <-done:
			return
		}
	}
	work()
}
