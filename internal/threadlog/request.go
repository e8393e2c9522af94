package threadlog

import (
	"encoding/json"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// HashItem returns the hash by which an item of a request is known.
func HashItem(item json.RawMessage) uint64 { return xxhash.Sum64(item) }

// A Request is the list of items that a call is to store.
type Request struct {
	Hashes []uint64
	// Item returns the i-th item. It is called only for those that must be stored.
	Item func(i int) json.RawMessage
}

// recentRequests holds the latest request of each conversation, newest first, for
// the next to build on. Like a [blobIndex] it knows the rows since the last base,
// so a process that has to load the thread stores a request whole once per base at most.
type recentRequests []recentRequest

type recentRequest struct {
	row  int64
	task string
	// hashes has a zero for each item that came from a row which was not read.
	hashes []uint64
}

// maxRecent is how many conversations may take turns and each still store only its news.
const maxRecent = 64

// add enters a record, if it holds a request.
func (recent *recentRequests) add(r *Record) {
	n := r.Call()
	if n == nil || len(n.Call.Parts) == 0 {
		return
	}
	c := n.Call
	var base []uint64
	at := slices.IndexFunc(*recent, func(q recentRequest) bool { return q.row == c.Base })
	if at >= 0 {
		base = (*recent)[at].hashes
	} else {
		base = make([]uint64, c.reach())
	}
	continues := at >= 0 && c.reach() == len(base)
	if continues {
		*recent = slices.Delete(*recent, at, at+1)
	}
	hashes, ok := assemble(c, base, continues, func(p *CallPart) uint64 { return p.Hash })
	if ok {
		kept := (*recent)[:min(len(*recent), maxRecent-1)]
		*recent = slices.Insert(kept, 0, recentRequest{r.Seq, c.Task, hashes})
	}
}

// nearest returns the request that a task's next one most likely goes on from.
func (recent recentRequests) nearest(task string, hashes []uint64) recentRequest {
	for _, q := range recent {
		if slices.Contains(hashes, q.hashes[len(q.hashes)-1]) {
			return q
		}
	}
	for _, q := range recent {
		if q.task == task {
			return q
		}
	}
	if len(recent) > 0 {
		return recent[0]
	}
	return recentRequest{}
}

// Abridge gives a call the parts that make up a request. The call must be the next that is appended.
func (w *Writer) Abridge(c *Call, request Request) {
	base := w.requests.nearest(c.Task, request.Hashes)
	finder := itemFinder{hashes: base.hashes}
	for i, hash := range request.Hashes {
		at, found := finder.find(hash)
		if !found {
			c.Parts = append(c.Parts, CallPart{Hash: hash, Value: request.Item(i)})
			continue
		}
		c.Base = base.row
		if n := len(c.Parts) - 1; n >= 0 && c.Parts[n].Count > 0 && c.Parts[n].From+c.Parts[n].Count == at {
			c.Parts[n].Count++
		} else {
			c.Parts = append(c.Parts, CallPart{From: at, Count: 1})
		}
	}
}

// An itemFinder finds items in a base. It needs no index for as long as they come in the base's order.
type itemFinder struct {
	hashes []uint64
	next   int
	index  map[uint64]int
}

func (f *itemFinder) find(hash uint64) (at int, found bool) {
	switch {
	case f.next == len(f.hashes): // what follows the base's last item is new
		return 0, false
	case f.hashes[f.next] == hash:
		f.next++
		return f.next - 1, true
	case f.index == nil:
		f.index = make(map[uint64]int, len(f.hashes))
		for i, h := range slices.Backward(f.hashes) {
			f.index[h] = i
		}
	}
	at, found = f.index[hash]
	if found {
		f.next = at + 1
	}
	return at, found
}
