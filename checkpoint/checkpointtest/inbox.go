package checkpointtest

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
)

// inboxTests run only on a saver that is a [checkpoint.Inbox].
var inboxTests = []test{
	{"SendAndItems", sendAndItems},
	{"SendMakesDue", sendMakesDue},
	{"Keys", keys},
	{"InboxLimits", inboxLimits},
	{"News", hearsNews},
	{"CommitAllOrNone", commitAllOrNone},
	{"RollbackPutsBack", rollbackPutsBack},
	{"PruneKeepsKeys", pruneKeepsKeys},
	{"RemembersUsedItems", remembersUsedItems},
	{"Clear", clearThread},
	{"Sweep", sweep},
	{"EachItemOnce", eachItemOnce},
}

func (s subject) inbox() checkpoint.Inbox { return s.saver.(checkpoint.Inbox) }

func (s subject) claimInbox(thread string) checkpoint.InboxClaim {
	s.Helper()
	claim, ok := s.claim(thread).(checkpoint.InboxClaim)
	if !ok {
		s.Fatal("the saver is an Inbox, but its claim is no InboxClaim")
	}
	return claim
}

func (s subject) send(thread string, item checkpoint.Item) error {
	return s.inbox().Send(s.Context(), s.prefix+thread, item)
}

// post sends an item for each text, which is both its key and its data.
func (s subject) post(thread string, texts ...string) {
	s.Helper()
	for _, text := range texts {
		s.must(s.send(thread, checkpoint.Item{Key: text, Data: []byte(text)}))
	}
}

// wantItems checks the data of the unused items, and returns their IDs.
func (s subject) wantItems(thread string, want ...string) (ids []int64) {
	s.Helper()
	items, err := s.inbox().Items(s.Context(), s.prefix+thread)
	s.must(err)
	var got []string
	for _, item := range items {
		got = append(got, string(item.Data))
		ids = append(ids, item.ID)
	}
	if !slices.Equal(got, want) {
		s.Fatalf("the inbox holds %.20q, want %.20q", got, want)
	}
	return ids
}

func (s subject) wantTaken(thread string, keys ...string) {
	s.Helper()
	for _, key := range keys {
		s.wantError(s.send(thread, checkpoint.Item{Key: key}), checkpoint.ErrDuplicate, "sending with key "+key)
	}
}

func (s subject) wantNews(claim checkpoint.InboxClaim, want bool, when string) {
	s.Helper()
	if claim.HasNews() != want {
		s.Errorf("%s, HasNews is %v", when, !want)
	}
}

func (s subject) readItems(claim checkpoint.InboxClaim) []checkpoint.Item {
	s.Helper()
	items, err := claim.Items(s.Context())
	s.must(err)
	return items
}

func sendAndItems(s subject) {
	s.wantItems("t")
	data := []byte("\x00\xff")
	start := time.Now().Truncate(time.Microsecond)
	s.must(s.send("t", checkpoint.Item{Key: "k\x00\xff", Transient: true, Data: data}))
	clear(data)
	s.must(s.send("t", checkpoint.Item{}))
	s.must(s.send("t", checkpoint.Item{}))
	s.wantItems("other")
	s.wantList(checkpoint.Query{})

	claim := s.claimInbox("t")
	items := s.readItems(claim)
	s.must(claim.Release(s.Context(), nil))
	ids := s.wantItems("t", "\x00\xff", "", "")
	if len(items) != 3 || ids[0] < 1 || ids[1] <= ids[0] || ids[2] <= ids[1] {
		s.Fatalf("the claim read %+v, and the IDs are %v", items, ids)
	}
	if first := items[0]; first.Key != "k\x00\xff" || !first.Transient || first.Time.Before(start) || first.Time.After(time.Now()) {
		s.Errorf("the first item is %+v", first)
	}
	if second := items[1]; second.Key != "" || second.Transient {
		s.Errorf("the second item is %+v", second)
	}
}

func sendMakesDue(s subject) {
	later := &checkpoint.Summary{Status: checkpoint.Paused, Due: time.Now().Add(time.Hour)}
	dueNow := func() checkpoint.Query { return checkpoint.Query{DueBy: time.Now(), Status: checkpoint.Paused} }
	s.write("t", numbered(1, 1), later)
	s.wantList(dueNow())
	s.post("t", "a")
	s.wantList(dueNow(), "t")

	// An item that arrives after the holder's last look keeps the thread due.
	claim := s.claimInbox("t")
	s.readItems(claim)
	s.post("t", "b")
	s.must(claim.Release(s.Context(), later))
	s.wantList(dueNow(), "t")

	claim = s.claimInbox("t")
	s.readItems(claim)
	s.must(claim.Release(s.Context(), later))
	s.wantList(dueNow())
	s.wantItems("t", "a", "b")
}

func keys(s subject) {
	s.post("t", "a")
	s.post("other", "a")
	s.wantTaken("t", "a")
	claim := s.claimInbox("t")
	receipt := checkpoint.Receipt{Used: s.wantItems("t", "a"), Closed: []string{"a", "b", "b"}}
	s.must(claim.Commit(s.Context(), numbered(1, 1), receipt))
	s.must(claim.Commit(s.Context(), nil, checkpoint.Receipt{Closed: []string{"a", "c"}}))
	s.must(claim.Release(s.Context(), nil))
	s.wantTaken("t", "a", "b", "c")
	s.wantItems("t")
	s.wantItems("other", "a")
}

func inboxLimits(s subject) {
	full := func(thread string, item checkpoint.Item, doing string) {
		s.Helper()
		s.wantError(s.send(thread, item), checkpoint.ErrInboxFull, doing)
	}
	full("t", checkpoint.Item{Key: strings.Repeat("k", checkpoint.MaxKey+1)}, "a long key")
	full("t", checkpoint.Item{Data: make([]byte, checkpoint.MaxItemSize+1)}, "a large item")
	s.post("t", strings.Repeat("k", checkpoint.MaxKey))

	large := checkpoint.Item{Data: make([]byte, checkpoint.MaxItemSize)}
	s.must(s.send("t", large))
	full("t", large, "too many bytes")

	for range checkpoint.MaxItems - 1 {
		s.must(s.send("many", checkpoint.Item{}))
	}
	s.post("many", "last")
	full("many", checkpoint.Item{}, "too many items")
	s.wantTaken("many", "last")
	claim := s.claimInbox("many")
	s.must(claim.Commit(s.Context(), numbered(1, 1), checkpoint.Receipt{Used: []int64{s.readItems(claim)[0].ID}}))
	s.must(claim.Release(s.Context(), nil))
	s.post("many", "fits")
}

func hearsNews(s subject) {
	claim := s.claimInbox("t")
	s.wantNews(claim, false, "in a new thread")
	heard := make(chan struct{}, 10)
	listen := func() { heard <- struct{}{} }
	await := func() {
		s.Helper()
		select {
		case <-heard:
		case <-time.After(time.Minute):
			s.Fatal("the watcher heard nothing")
		}
	}
	stop := claim.Watch(listen)
	s.post("t", "a")
	s.wantNews(claim, true, "after a send")
	await()
	stop()
	stop = claim.Watch(listen)
	await()
	stop()

	s.readItems(claim)
	s.must(claim.Append(s.Context(), numbered(1, 1)))
	s.wantNews(claim, false, "once the item was read")
	s.must(claim.Release(s.Context(), nil))

	claim = s.claimInbox("t")
	s.wantNews(claim, true, "under the next claim")
	s.must(claim.Commit(s.Context(), numbered(2, 2), checkpoint.Receipt{Used: s.wantItems("t", "a")}))
	s.must(claim.Release(s.Context(), nil))

	claim = s.claimInbox("t")
	s.wantNews(claim, false, "once the item was used")
	s.must(claim.Release(s.Context(), nil))
}

func commitAllOrNone(s subject) {
	s.post("t", "a", "b")
	ids := s.wantItems("t", "a", "b")
	claim := s.claimInbox("t")
	useA := checkpoint.Receipt{Used: ids[:1], Closed: []string{"c"}}
	closeB := checkpoint.Receipt{Used: ids[:1], Closed: []string{"c", "b"}}
	s.wantError(claim.Commit(s.Context(), numbered(1, 1), closeB), checkpoint.ErrDuplicate, "closing an unused item's key")
	for doing, err := range map[string]error{
		"with a row numbered 0": claim.Commit(s.Context(), numbered(0, 0), useA),
		"with an unknown item":  claim.Commit(s.Context(), numbered(1, 1), checkpoint.Receipt{Used: []int64{ids[0], ids[1] + 1}}),
	} {
		if err == nil {
			s.Errorf("a commit %s succeeded", doing)
		}
	}
	s.wantLog("t", nil)
	s.post("t", "c")
	s.wantItems("t", "a", "b", "c")

	s.must(claim.Commit(s.Context(), numbered(1, 2), checkpoint.Receipt{Used: ids[:1]}))
	if claim.Commit(s.Context(), numbered(3, 3), checkpoint.Receipt{Used: ids[:1]}) == nil {
		s.Error("an item was used twice")
	}
	s.must(claim.Release(s.Context(), nil))
	s.wantError(claim.Commit(s.Context(), numbered(3, 3), checkpoint.Receipt{Used: ids[1:]}), checkpoint.ErrClaimLost, "a late commit")
	s.wantError(claim.Clear(s.Context()), checkpoint.ErrClaimLost, "a late clear")
	s.wantLog("t", numbered(1, 2))
	s.wantItems("t", "b", "c")
}

func rollbackPutsBack(s subject) {
	s.post("t", "first", "second")
	s.must(s.send("t", checkpoint.Item{Key: "answer", Transient: true, Data: []byte("answer")}))
	s.post("t", "unused")
	claim := s.claimInbox("t")
	before := s.readItems(claim)
	ids := s.wantItems("t", "first", "second", "answer", "unused")
	s.must(claim.Commit(s.Context(), numbered(1, 1), checkpoint.Receipt{Used: ids[:1], Closed: []string{"early"}}))
	s.must(claim.Commit(s.Context(), numbered(2, 3), checkpoint.Receipt{Used: ids[1:3], Closed: []string{"early", "late"}}))
	s.must(claim.Commit(s.Context(), nil, checkpoint.Receipt{Closed: []string{"final"}}))

	s.must(claim.Rewrite(s.Context(), 1, 1, nil))
	s.wantItems("t", "second", "unused")
	s.wantNews(claim, true, "after a rollback")
	s.must(claim.Release(s.Context(), &checkpoint.Summary{Status: checkpoint.Idle}))
	s.wantList(checkpoint.Query{DueBy: time.Now()}, "t")
	s.wantTaken("t", "first", "second", "early", "final")
	s.post("t", "answer", "late")

	claim = s.claimInbox("t")
	s.must(claim.Rewrite(s.Context(), 1, 0, nil))
	if got, want := s.readItems(claim)[0], before[0]; got.ID != want.ID || got.Key != want.Key || !got.Time.Equal(want.Time) {
		s.Errorf("%+v came back as %+v", want, got)
	}
	s.must(claim.Release(s.Context(), nil))
	s.wantItems("t", "first", "second", "unused", "answer", "late")
}

func pruneKeepsKeys(s subject) {
	s.post("t", "old", "new", "unused")
	ids := s.wantItems("t", "old", "new", "unused")
	claim := s.claimInbox("t")
	s.must(claim.Commit(s.Context(), numbered(1, 1), checkpoint.Receipt{Used: ids[:1], Closed: []string{"closed"}}))
	s.must(claim.Commit(s.Context(), numbered(2, 2), checkpoint.Receipt{Used: ids[1:2]}))
	s.must(claim.Rewrite(s.Context(), 2, 2, nil))
	s.wantItems("t", "unused")
	s.wantTaken("t", "old", "new", "closed")
	s.must(claim.Rewrite(s.Context(), 1, 0, nil))
	s.wantItems("t", "new", "unused")
	s.must(claim.Release(s.Context(), nil))
}

func remembersUsedItems(s subject) {
	var texts []string
	for i := range checkpoint.KeptItems + 2 {
		texts = append(texts, strconv.Itoa(i))
	}
	s.post("t", texts...)
	ids := s.wantItems("t", texts...)
	useAll := func() {
		claim := s.claimInbox("t")
		s.must(claim.Commit(s.Context(), numbered(1, 1), checkpoint.Receipt{Used: ids[:2]}))
		s.must(claim.Commit(s.Context(), numbered(2, 2), checkpoint.Receipt{Used: ids[2:]}))
		s.must(claim.Commit(s.Context(), numbered(3, 3), checkpoint.Receipt{Closed: []string{"closed"}}))
		s.must(claim.Release(s.Context(), nil))
	}
	useAll()
	claim := s.claimInbox("t")
	s.must(claim.Rewrite(s.Context(), 1, 0, nil))
	s.must(claim.Release(s.Context(), nil))
	s.wantItems("t", texts...)

	useAll()
	claim = s.claimInbox("t")
	s.must(claim.Commit(s.Context(), numbered(4, 4), checkpoint.Receipt{Closed: []string{"later"}}))
	s.wantTaken("t", "0", "closed")
	s.must(claim.Rewrite(s.Context(), 1, 0, nil))
	s.must(claim.Release(s.Context(), nil))
	s.wantItems("t", texts[2:]...)
}

func clearThread(s subject) {
	s.post("t", "used", "unused")
	claim := s.claimInbox("t")
	used := s.wantItems("t", "used", "unused")[:1]
	s.must(claim.Commit(s.Context(), numbered(1, 1), checkpoint.Receipt{Used: used, Closed: []string{"closed"}}))
	s.must(claim.Clear(s.Context()))
	s.wantLog("t", nil)
	s.wantItems("t")

	// What arrives after that is kept.
	s.post("t", "used", "unused", "closed")
	s.wantNews(claim, true, "after a send")
	s.must(claim.Release(s.Context(), nil))
	ids := s.wantItems("t", "used", "unused", "closed")

	// A thread with neither rows nor unused items ceases to exist, and its keys with it.
	claim = s.claimInbox("t")
	s.must(claim.Commit(s.Context(), nil, checkpoint.Receipt{Used: ids}))
	s.must(claim.Release(s.Context(), nil))
	s.post("t", "used")
}

func sweep(s subject) {
	s.write("started", numbered(1, 1), nil)
	claim := s.claimInbox("claimed")
	for _, thread := range []string{"started", "claimed", "stale", "mixed"} {
		s.post(thread, "old")
	}
	tick()
	cutoff := time.Now()
	tick()
	s.post("mixed", "new")
	s.must(s.inbox().Sweep(s.Context(), cutoff))
	s.must(claim.Release(s.Context(), nil))
	s.wantItems("started", "old")
	s.wantItems("claimed", "old")
	s.wantItems("mixed", "new")
	s.wantItems("stale")
	s.post("stale", "old")
}

// eachItemOnce has senders race each other, with the same keys, and a holder that comes and goes.
func eachItemOnce(s subject) {
	const senders, count = 3, 20
	var group sync.WaitGroup
	defer group.Wait()
	for range senders {
		group.Go(func() {
			for i := range count {
				text := strconv.Itoa(i)
				err := s.send("t", checkpoint.Item{Key: text, Data: []byte(text)})
				if err != nil && !errors.Is(err, checkpoint.ErrDuplicate) {
					s.Error(err)
				}
			}
		})
	}
	for used := int64(0); used < count && !s.Failed(); {
		claim, err := s.saver.Claim(s.Context(), s.prefix+"t")
		if errors.Is(err, checkpoint.ErrBusy) {
			continue // a sender has it locked
		}
		s.must(err)
		holder := claim.(checkpoint.InboxClaim)
		for _, item := range s.readItems(holder) {
			if want := strconv.AppendInt(nil, used, 10); !bytes.Equal(item.Data, want) {
				s.Errorf("got item %s, want %s", item.Data, want)
			}
			used++
			s.must(holder.Commit(s.Context(), numbered(used, used), checkpoint.Receipt{Used: []int64{item.ID}}))
		}
		s.must(holder.Release(s.Context(), nil))
	}
	group.Wait()
	s.wantItems("t")
}
