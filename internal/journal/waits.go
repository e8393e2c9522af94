package journal

import (
	"cmp"
	"slices"
	"time"

	"github.com/gyregraph/gyre/internal/threadlog"
)

// A Waiter is a question that waits, and the address of its task.
type Waiter struct {
	Address  []string
	Question *threadlog.Question
}

// A waitIndex finds the tasks that wait for a moment or a signal, so that a
// delivery need not walk the whole tree. It lists all of those, and some that no
// longer wait, which it drops as it comes upon them. The session's lock guards it.
type waitIndex struct {
	root     *threadlog.Progress
	timed    []*Waiter            // by deadline
	bySignal map[string][]*Waiter // each in task order
}

func newWaitIndex(root *threadlog.Progress) waitIndex {
	x := waitIndex{root: root}
	if root.Children == nil {
		return x
	}
	for address, q := range root.Pending() {
		x.add(address, q)
	}
	return x
}

// add lists a question. Doing so twice is harmless.
func (x *waitIndex) add(address []string, q *threadlog.Question) {
	w := &Waiter{address, q}
	if !q.Deadline.IsZero() {
		x.timed = putSorted(x.timed, w, byDeadline)
	}
	if q.Signal == "" {
		return
	}
	if x.bySignal == nil {
		x.bySignal = map[string][]*Waiter{}
	}
	x.bySignal[q.Signal] = putSorted(x.bySignal[q.Signal], w, byTask)
}

// putSorted inserts a waiter in a sorted list, in place of an equal one.
func putSorted(list []*Waiter, w *Waiter, compare func(a, b *Waiter) int) []*Waiter {
	at, found := slices.BinarySearchFunc(list, w, compare)
	if !found {
		return slices.Insert(list, at, w)
	}
	list[at] = w
	return list
}

func byTask(a, b *Waiter) int {
	return cmp.Or(slices.Compare(a.Question.Order, b.Question.Order), slices.Compare(a.Address, b.Address))
}

func byDeadline(a, b *Waiter) int {
	return cmp.Or(a.Question.Deadline.Compare(b.Question.Deadline), byTask(a, b))
}

func (x *waitIndex) waits(w *Waiter) bool { return x.root.IsPending(w.Address, w.Question) }

// trim returns a list from the first of it that still waits.
func (x *waitIndex) trim(list []*Waiter) []*Waiter {
	for len(list) > 0 && !x.waits(list[0]) {
		list = list[1:]
	}
	return list
}

// due returns the earliest deadline, or zero.
func (x *waitIndex) due() time.Time {
	x.timed = x.trim(x.timed)
	if len(x.timed) == 0 {
		return time.Time{}
	}
	return x.timed[0].Question.Deadline
}

// overdue returns the waiters whose deadlines have passed.
func (x *waitIndex) overdue(now time.Time) (overdue []*Waiter) {
	x.timed = x.trim(x.timed)
	for _, w := range x.timed {
		if !w.Question.Overdue(now) {
			break
		}
		if x.waits(w) {
			overdue = append(overdue, w)
		}
	}
	return overdue
}

// receiverOf returns the first waiter for which a signal was sent in time, or nil.
func (x *waitIndex) receiverOf(signal *threadlog.Item) *Waiter {
	waiters := x.trim(x.bySignal[signal.Name])
	if len(waiters) == 0 {
		delete(x.bySignal, signal.Name)
		return nil
	}
	x.bySignal[signal.Name] = waiters
	for _, w := range waiters {
		if x.waits(w) && !w.Question.Overdue(signal.Sent) {
			return w
		}
	}
	return nil
}
