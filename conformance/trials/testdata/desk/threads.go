package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/store"
)

// A kind is a graph, and what can be done to a thread of it, whatever its state's type.
type kind struct {
	name   string
	graph  gyre.Hostable
	points int // the pieces of work in a turn, which has no more pauses than that

	// turn starts one if it has a topic, and answers or continues at most so many times.
	turn   func(ctx context.Context, id, topic string, answers int) (pauses int, err error)
	show   func(id string) any
	export func(id string) []byte
	load   func(id string, export []byte)
	change func(id string) []error
}

func newKind[S any](
	name string, graph gyre.Hostable, threads func(string) *gyre.Thread[S], input func(string) func(*S) gyre.Update, answer any, points int,
) kind {
	k := kind{name: name, graph: graph, points: points}
	k.turn = func(ctx context.Context, id, topic string, answers int) (int, error) {
		ctx = gyre.WithSettings(ctx, map[string]any{"thread_id": id})
		var first func(*S) gyre.Update
		if topic != "" {
			first = input(topic)
		}
		for pauses := 0; ; pauses++ {
			options := []gyre.RunOption{gyre.WaitIfBusy()}
			if questions := must(threads(id).State(ctx)).Questions; first == nil && len(questions) > 0 {
				options = append(options, gyre.Answer(questions[0].ID, answer))
			}
			_, err := threads(id).Invoke(ctx, first, options...)
			if _, paused := err.(*gyre.Paused); !paused || pauses == answers {
				return pauses, err
			}
			first = nil
		}
	}
	k.show = func(id string) any {
		var history []any
		for snapshot, err := range threads(id).History(ctx) {
			check(err)
			var questions []any
			for _, q := range snapshot.Questions {
				questions = append(questions, []any{q.ID, q.Path, q.Value})
			}
			history = append(history, map[string]any{"state": snapshot.State, "next": snapshot.Next, "questions": questions})
		}
		return history
	}
	k.export = func(id string) []byte {
		var export bytes.Buffer
		check(threads(id).Export(ctx, &export))
		return export.Bytes()
	}
	k.load = func(id string, export []byte) { check(threads(id).Import(ctx, bytes.NewReader(export))) }
	k.change = func(id string) []error {
		_, err := threads(id+"-new").Invoke(ctx, input("late"))
		if _, paused := err.(*gyre.Paused); paused {
			err = nil
		}
		return []error{err, threads(id).Copy(ctx, id+"-copy"), threads(id).Prune(ctx, 1), threads(id).Delete(ctx)}
	}
	return k
}

// A plan says how a thread's second turn stops, and how it goes on after the upgrade.
type plan struct {
	kind
	stop string
	at   int
	then string
}

func (p plan) id() string { return fmt.Sprint(p.name, "-", p.stop, "-", p.at, "-", p.then) }

func eachPlan(kinds []kind, do func(plan)) {
	var all sync.WaitGroup
	room := make(chan struct{}, 16)
	for _, k := range kinds {
		for _, stop := range []string{"pause", "fail", "cancel", "kill"} {
			for at := 1; at <= k.points; at++ {
				for _, then := range []string{"continue", "turn"} {
					room <- struct{}{}
					all.Go(func() {
						do(plan{k, stop, at, then})
						<-room
					})
				}
			}
		}
	}
	all.Wait()
}

func fillThreads(kinds []kind, w *workLog) {
	eachPlan(kinds, func(p plan) {
		must(p.turn(ctx, p.id(), "one", 100))
		if p.stop == "pause" {
			_, _ = p.turn(ctx, p.id(), "two", p.at-1)
			return
		}
		ctx, cancel := context.WithCancel(ctx)
		stopped := make(chan struct{}, 2)
		w.setTrap(p.id(), len(w.of(p.id()))+p.at, func() error {
			switch p.stop {
			case "cancel":
				cancel()
				return ctx.Err()
			case "kill":
				stopped <- struct{}{}
				<-w.release
				return nil
			}
			return errBroken
		})
		go func() {
			defer cancel()
			_, _ = p.turn(ctx, p.id(), "two", 100)
			stopped <- struct{}{}
		}()
		<-stopped
	})
}

func resumeThreads(kinds []kind, w *workLog) {
	eachPlan(kinds, func(p plan) {
		see(p.id()+" before", p.show(p.id()))
		topic := ""
		if p.then == "turn" {
			topic = "three"
		}
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		see(p.id()+" pauses and error", fmt.Sprint(p.turn(ctx, p.id(), topic, 100)))
		see(p.id()+" work", w.of(p.id()))
		see(p.id()+" after", p.show(p.id()).([]any)[0])
	})
}

func exportThreads(kinds []kind, dir string) {
	eachPlan(kinds, func(p plan) { check(os.WriteFile(filepath.Join(dir, p.id()), p.export(p.id()), 0o600)) })
}

func importThreads(kinds []kind, dir string) {
	eachPlan(kinds, func(p plan) { p.load(p.id(), must(os.ReadFile(filepath.Join(dir, p.id())))) })
}

// writeThreads returns the writes that were accepted.
func writeThreads(db database, kinds []kind) (accepted []string) {
	_, expireErr := gyre.Expire(ctx, db, time.Now())
	items := db.Store()
	errs := append(kinds[0].change("orders-pause-1-turn"), expireErr,
		items.Put(ctx, []string{"late"}, "item", 1, store.TTL(time.Hour)), items.Delete(ctx, []string{"users", "ada", "notes"}, "tea"))
	for i, err := range errs {
		if err == nil || errors.Is(err, errBroken) {
			accepted = append(accepted, fmt.Sprint("write ", i))
		}
	}
	return accepted
}
