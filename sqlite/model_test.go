package sqlite

import (
	"errors"
	"fmt"
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/uid"
)

// Any run of writes, valid or not, leaves the file and the memory saver alike.
func TestAgreesWithMemory(t *testing.T) {
	db, ctx := mustOpen(t, newPath(t), SyncNormal()), t.Context()
	rapid.Check(t, func(t *rapid.T) {
		thread := uid.New()
		savers := []checkpoint.Saver{db, checkpoint.NewMemory()}
		claims := make([]checkpoint.Claim, len(savers))
		number := rapid.Int64Range(0, 6)
		for step := range 8 {
			op, first, last := rapid.IntRange(0, 3).Draw(t, "op"), number.Draw(t, "first"), number.Draw(t, "last")
			rows := []checkpoint.Row{{Seq: first, Data: []byte{byte(step)}}, {Seq: first + 1, Data: []byte{byte(step)}}}
			var outcomes []string
			for i, saver := range savers {
				var err error
				switch claim := claims[i]; {
				case claim == nil:
					if claims[i], err = saver.Claim(ctx, thread); err != nil {
						t.Fatal(err)
					}
				case op == 0:
					claims[i], err = nil, claim.Release(ctx, &checkpoint.Summary{Status: checkpoint.Idle})
				case op == 1:
					err = claim.Rewrite(ctx, first, last, rows[:last%3])
				default:
					err = claim.Append(ctx, rows[:op-1])
				}
				page, readErr := saver.Read(ctx, thread, math.MaxInt64, 100)
				outcomes = append(outcomes, fmt.Sprint(errors.Join(err, readErr), page.Rows))
			}
			if outcomes[0] != outcomes[1] {
				t.Fatalf("the file has %s, and memory %s", outcomes[0], outcomes[1])
			}
		}
	})
}

// The same holds for their inboxes.
func TestInboxAgreesWithMemory(t *testing.T) {
	db := mustOpen(t, newPath(t), SyncNormal())
	rapid.Check(t, func(rt *rapid.T) {
		thread := uid.New()
		file := &inboxUser{t: t, inbox: db, thread: thread}
		memory := &inboxUser{t: t, inbox: checkpoint.NewMemory(), thread: thread}
		for step := range 30 {
			action := inboxAction{
				kind: rapid.IntRange(0, 9).Draw(rt, "kind"),
				key:  rapid.SampledFrom([]string{"", "a", "b", "c"}).Draw(rt, "key"),
				a:    rapid.Int64Range(0, 3).Draw(rt, "a"),
				b:    rapid.Int64Range(0, 3).Draw(rt, "b"),
				data: []byte{byte(step)},
			}
			if got, want := file.do(action), memory.do(action); got != want {
				rt.Fatalf("the file has %s, and memory %s", got, want)
			}
		}
	})
}

type inboxAction struct {
	kind int
	key  string
	a, b int64
	data []byte
}

type inboxUser struct {
	t      *testing.T
	inbox  checkpoint.Inbox
	thread string
	claim  checkpoint.InboxClaim
}

// do takes an action, and describes its outcome and the thread.
func (u *inboxUser) do(action inboxAction) string {
	ctx := u.t.Context()
	outcome := fmt.Sprint(u.act(action), u.rows())
	for _, item := range u.items() {
		outcome += fmt.Sprint(item.Key, item.Transient, string(item.Data))
	}
	due, err := u.inbox.List(ctx, checkpoint.Query{Prefix: u.thread, DueBy: time.Now().Add(time.Minute)})
	must(u.t, err)
	return fmt.Sprint(outcome, " due: ", len(due))
}

func (u *inboxUser) act(action inboxAction) error {
	ctx := u.t.Context()
	if action.kind < 3 {
		return u.inbox.Send(ctx, u.thread, checkpoint.Item{Key: action.key, Transient: action.kind == 0, Data: action.data})
	}
	if u.claim == nil {
		claim, err := u.inbox.Claim(ctx, u.thread)
		must(u.t, err)
		u.claim = claim.(checkpoint.InboxClaim)
	}
	var last int64
	if rows := u.rows(); len(rows) > 0 {
		last = rows[0].Seq
	}
	switch action.kind {
	case 3:
		defer func() { u.claim = nil }()
		return u.claim.Release(ctx, []*checkpoint.Summary{nil, {Status: checkpoint.Idle}}[min(action.a, 1)])
	case 4:
		_, err := u.claim.Items(ctx)
		return err
	case 5:
		return u.claim.Rewrite(ctx, action.a, last-action.b, nil)
	case 6:
		if action.a == 0 {
			return u.claim.Clear(ctx)
		}
	}
	receipt := checkpoint.Receipt{Closed: []string{action.key}}
	if items := u.items(); int(action.a) < len(items) {
		receipt.Used = []int64{items[action.a].ID}
	}
	return u.claim.Commit(ctx, []checkpoint.Row{{Seq: last + 1, Data: action.data}}[:min(action.b, 1)], receipt)
}

func (u *inboxUser) rows() []checkpoint.Row {
	page, err := u.inbox.Read(u.t.Context(), u.thread, math.MaxInt64, 100)
	must(u.t, err)
	return page.Rows
}

func (u *inboxUser) items() []checkpoint.Item {
	items, err := u.inbox.Items(u.t.Context(), u.thread)
	must(u.t, err)
	return items
}
