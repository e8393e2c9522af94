package groupcommit

import (
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestThoseWhoComeMeanwhileShareTheNextGroup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var groups [][]int
		proceed := make(chan struct{})
		q := Queue[int]{MaxItems: 3, MaxSize: 100, Size: func(n int) int { return n }}
		q.Store = func(items []int) {
			<-proceed
			groups = append(groups, slices.Clone(items))
		}
		var waiters sync.WaitGroup
		for _, n := range []int{1, 2, 3, 4, 5, 100, 6} {
			waiters.Go(func() { q.Do(n) })
			synctest.Wait()
		}
		close(proceed)
		waiters.Wait()
		if want := [][]int{{1}, {2, 3, 4}, {5, 100}, {6}}; !reflect.DeepEqual(groups, want) {
			t.Errorf("stored %v, want %v", groups, want)
		}
	})
}

func TestWaitStoresEarlierItems(t *testing.T) {
	var stored []int
	q := Queue[int]{MaxItems: 1, Store: func(items []int) { stored = append(stored, items...) }}
	q.Wait(Ticket[int]{})
	add := func(n int) Ticket[int] {
		q.Mutex.Lock()
		defer q.Mutex.Unlock()
		return q.Add(n)
	}
	first := add(1)
	q.Do(2)
	add(3)
	q.Wait(first)
	if !slices.Equal(stored, []int{1, 2}) || q.Len() != 1 {
		t.Errorf("stored %v with %d queued, want 1 and 2 with one queued", stored, q.Len())
	}
}

func TestAPanicHangsNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		proceed := make(chan struct{})
		q := Queue[int]{MaxItems: 2}
		q.Store = func([]int) {
			<-proceed
			panic("a bug")
		}
		var panics atomic.Int32
		var waiters sync.WaitGroup
		for n := range 5 {
			waiters.Go(func() {
				defer func() {
					if recover() != nil {
						panics.Add(1)
					}
				}()
				q.Do(n)
			})
			synctest.Wait()
		}
		close(proceed)
		waiters.Wait()
		if got := panics.Load(); got != 3 {
			t.Errorf("%d callers panicked, want one for each of 3 groups", got)
		}
	})
}

func TestLanesStoreEachItemOnce(t *testing.T) {
	var running atomic.Int32
	q := Queue[*int]{Lanes: 3, MaxItems: 4, Gather: true}
	q.Store = func(items []*int) {
		if n := running.Add(1); n > 3 {
			t.Errorf("%d calls at once", n)
		}
		defer running.Add(-1)
		for _, times := range items {
			*times++
		}
	}
	var writers sync.WaitGroup
	for range 50 {
		writers.Go(func() {
			for range 200 {
				var times int
				q.Do(&times)
				if times != 1 {
					t.Errorf("an item was stored %d times", times)
				}
			}
		})
	}
	writers.Wait()
}

func TestALoneCallerAllocatesNothing(t *testing.T) {
	q := Queue[int]{Store: func([]int) {}}
	if n := testing.AllocsPerRun(100, func() { q.Do(1) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestOnlyASlowCallIsOvertaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := Queue[time.Duration]{Lanes: 2, Overtake: 5 * time.Second}
		q.Store = func(items []time.Duration) { time.Sleep(items[0]) }
		behind := func(first time.Duration) time.Duration {
			go q.Do(first)
			synctest.Wait()
			start := time.Now()
			q.Do(0)
			q.Do(0)
			return time.Since(start)
		}
		if quick, slow := behind(time.Second), behind(time.Hour); quick != time.Second || slow != q.Overtake {
			t.Errorf("waited %v behind a quick call, and %v behind a slow one", quick, slow)
		}
		time.Sleep(time.Hour)
	})
}

func TestAFlushWaitsForABypass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q Queue[int]
		q.Mutex.Lock()
		go func() {
			defer q.Mutex.Unlock()
			q.Bypass(func() { time.Sleep(time.Second) })
		}()
		synctest.Wait()
		start := time.Now()
		q.Mutex.Lock()
		q.Flush()
		q.Mutex.Unlock()
		if waited := time.Since(start); waited != time.Second {
			t.Errorf("the flush waited %v for a bypass of a second", waited)
		}
	})
}

func TestItemsWaitForABypass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var order []int
		q := Queue[int]{Store: func(items []int) { order = append(order, items...) }}
		q.Mutex.Lock()
		q.Bypass(func() {
			go q.Do(2)
			synctest.Wait()
			order = append(order, 1)
		})
		q.Mutex.Unlock()
		synctest.Wait()
		if !slices.Equal(order, []int{1, 2}) {
			t.Errorf("stored %v, want the bypass first", order)
		}
	})
}
