package executor

// A fairQueue shares slots out among the owners of threads. They take turns, and
// each one's threads go in order. No user has more than a share of the slots at
// once, so that another's work need not wait for one to come free.
type fairQueue struct {
	share  int
	owners map[string]*owner // those with a thread that is queued or running
	ready  []*owner          // those who could start one, in the order of their turns
}

type owner struct {
	name    string
	queued  []string
	running int
	isReady bool
}

func newFairQueue(share int) *fairQueue {
	return &fairQueue{share: share, owners: map[string]*owner{}}
}

// push adds a thread, and reports whether its owner could start one now.
func (q *fairQueue) push(name, thread string) bool {
	o := q.owners[name]
	if o == nil {
		o = &owner{name: name}
		q.owners[name] = o
	}
	o.queued = append(o.queued, thread)
	q.offer(o)
	return o.isReady
}

// pop returns the next thread, which counts as running until [fairQueue.done] is called with its owner.
func (q *fairQueue) pop() (thread string, o *owner, ok bool) {
	if len(q.ready) == 0 {
		return "", nil, false
	}
	o = q.ready[0]
	q.ready = q.ready[1:]
	thread = o.queued[0]
	o.queued = o.queued[1:]
	o.running++
	o.isReady = false
	q.offer(o)
	return thread, o, true
}

func (q *fairQueue) done(o *owner) {
	o.running--
	if o.running == 0 && len(o.queued) == 0 {
		delete(q.owners, o.name)
	}
	q.offer(o)
}

// offer gives an owner a turn if they can use one. Work that is no user's has no limit.
func (q *fairQueue) offer(o *owner) {
	hasRoom := o.name == "" || o.running < q.share
	if !o.isReady && hasRoom && len(o.queued) > 0 {
		o.isReady = true
		q.ready = append(q.ready, o)
	}
}
