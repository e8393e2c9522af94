package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// A post is an update from the inbox. It is applied between two steps, as a
// checkpoint of its own. If some nodes read posts, it waits for a step of one of
// those, which may be in a subgraph. Otherwise any step of the thread's own graph will do.

// applyPostsBeforeStep applies the posts that belong before the run's next step.
func (r *run) applyPostsBeforeStep() error {
	c := &r.cursor
	if !c.takesPosts() {
		return nil
	}
	if err := r.env.session.Deliver(); err != nil {
		return err
	}
	return r.applyPosts(c.reaches)
}

// takesPosts reports whether posts belong before the next step.
func (c *cursor) takesPosts() bool {
	reads := c.env.host == nil && !c.env.prog.readsPosts
	begun := false
	// The session may be delivering to these tasks for a graph around this one.
	c.env.session.View(func(*threadlog.Progress) {
		for i := range c.planner.Tasks {
			reads = reads || c.nodeOf(i).ReadsPosts
			begun = begun || hasBegun(c.recorder.progressOf(i))
		}
	})
	// What a task has finished or asked rests on the state as it is.
	return reads && !begun
}

func hasBegun(p *threadlog.Progress) bool {
	if p == nil {
		return false
	}
	return p.Result != nil || p.Question != nil || p.Graph != nil || len(p.Answers)+len(p.Children) > 0
}

// reaches reports whether a post can be applied in the cursor's graph. In a subgraph
// it can if all that it writes will be handed up to the thread's own state, once.
func (c *cursor) reaches(post *threadlog.Item) bool {
	for e := c.env; e.host != nil; e = e.host.env {
		if e.link == nil || e.sent || e.host.node.Retry != nil || e.host.node.OnError != nil || !e.link.sharesAll(post.Writes) {
			return false
		}
	}
	return true
}

func (s *subgraph) sharesAll(writes []threadlog.Write) bool {
	for _, w := range writes {
		if !slices.ContainsFunc(s.shared, func(f sharedField) bool { return f.outer.Name == w.Field }) {
			return false
		}
	}
	return true
}

// applyPosts applies the waiting posts in order, for as long as accept takes them.
func (r *run) applyPosts(accept func(*threadlog.Item) bool) error {
	c := &r.cursor
	session := r.env.session
	for post := session.TakePost(accept); post != nil; post = session.TakePost(accept) {
		if err := c.stagePost(post); err != nil {
			return err
		}
		// The post's own checkpoint says that a turn is owed, so no crash can come between the two.
		if c.idle() && r.env.prog.readsPost(post) {
			c.scheduleStart(nil)
		} else {
			c.keepAll()
		}
		if err := c.saveEdit(); err != nil {
			return err
		}
		if err := r.announceEdit(); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) announceEdit() error {
	if !r.env.events.listening() {
		return nil // it is stored with the step, or at the end
	}
	if err := r.env.session.Flush(); err != nil {
		return err
	}
	if err := r.emitCheckpoint(); err != nil {
		return err
	}
	return r.env.events.values(r.env.host, r.env.values.current())
}

// stagePost applies a post's writes for the next checkpoint.
func (c *cursor) stagePost(post *threadlog.Item) error {
	err := c.tryPost(post, func() error { return c.stageEdit(post.Writes, post.By) })
	if err == nil {
		c.recorder.post = post
	}
	return err
}

// tryPost has apply apply a post, unless that is for another release, for which it is
// left. One that fails would block the thread for good, so it is dropped, and fails the run once.
func (c *cursor) tryPost(post *threadlog.Item, apply func() error) error {
	p := c.env.outermost().prog
	if post.Version > p.config.Version {
		return incompatible(fmt.Errorf("a post is for state version %d, and this graph knows up to %d", post.Version, p.config.Version))
	}
	for _, w := range post.Writes {
		known := p.schema.Named(w.Field) != nil || slices.Contains(p.config.Retired, w.Field)
		if !known {
			return incompatible(fmt.Errorf("a post is to the unknown field %q: %s", w.Field, renamedOrRetired(w.Field)))
		}
	}
	cause := apply()
	if cause == nil {
		return nil
	}
	if err := c.env.session.Discard(post); err != nil {
		return err
	}
	return Fatalf("a post could not be applied, and was dropped: %w", cause)
}

// stageEdit applies stored writes for the next checkpoint.
func (c *cursor) stageEdit(stored []threadlog.Write, by string) error {
	writes, err := c.env.prog.decodeWrites(stored)
	if err != nil {
		return err
	}
	for i := range writes {
		writes[i].Index = int32(i) // those to retired fields are gone
	}
	if err := c.applyEdit(writes, by); err != nil {
		return err
	}
	if c.env.link != nil {
		c.env.values.written = append(c.env.values.written, writes...)
		c.env.host.Uncacheable() // its result now holds what was meant for this thread alone
	}
	return nil
}

// keepAll schedules the pending tasks again, for a checkpoint that changes only the state.
func (c *cursor) keepAll() {
	for i, task := range c.planner.Tasks {
		task.Data.stored = c.carried(i)
		c.planner.Keep(task)
	}
	c.planner.PlanKept()
}

// saveEdit queues the checkpoint for what stageEdit has applied.
func (c *cursor) saveEdit() error {
	var notes []threadlog.Note
	if c.env.link != nil {
		notes = []threadlog.Note{{Kind: threadlog.Posted, Path: c.env.host.address()}}
	}
	return c.save(checkpoint.SourceUpdate, notes)
}

// applyLastPosts applies the posts that find no step left. If the graph would
// have read them, they start a new turn, so that none is shown but never read.
func (r *run) applyLastPosts() error {
	c := &r.cursor
	for c.idle() && r.env.only == nil && r.env.session.MayHavePosts() {
		if err := r.env.session.Deliver(); err != nil {
			return err
		}
		if err := r.applyPosts(anyPost); err != nil || c.idle() {
			return err
		}
		r.env.prog.schema.ResetUnsaved(r.env.values.Current)
		r.resumed = false
		if err := r.start(nil); err != nil {
			return err
		}
	}
	return nil
}

func anyPost(*threadlog.Item) bool { return true }

// readsPost reports whether the graph is owed a look at a post. That is so if it has a
// node that reads posts, and for a message, which is what keyed lists hold.
func (p *Program) readsPost(post *threadlog.Item) bool {
	return p.readsPosts || slices.ContainsFunc(post.Writes, func(w threadlog.Write) bool {
		f := p.schema.Named(w.Field)
		return f != nil && f.IsKeyed()
	})
}

// applyEarlierPosts applies the posts that came before a new turn's input, for that input's checkpoint.
func (c *cursor) applyEarlierPosts() error {
	session := c.env.session
	if !session.MayHavePosts() {
		return nil
	}
	if err := session.Fetch(); err != nil {
		return err
	}
	var applied []*threadlog.Item
	for post := session.TakePost(anyPost); post != nil; post = session.TakePost(anyPost) {
		err := c.tryPost(post, func() error {
			writes, err := c.env.prog.decodeWrites(post.Writes)
			if err != nil {
				return err
			}
			return c.apply(writes, fromNowhere)
		})
		if err != nil {
			return err
		}
		applied = append(applied, post)
	}
	for _, post := range applied {
		session.Use(post)
		c.recorder.edit = append(c.recorder.edit, post.Writes...) // for a replay to post again
	}
	return nil
}

// beginWithPosts starts an empty thread's first turn, if a post is there for the graph to read.
func (t *turn) beginWithPosts() error {
	r := t.run
	session := r.env.session
	if err := session.Fetch(); err != nil {
		return err
	}
	startsTurn := session.HasPost(r.env.prog.readsPost)
	amends := len(t.config.Answers)+len(t.config.Updates)+len(t.config.AlsoRun) > 0
	switch {
	case startsTurn && !amends:
		return t.begin(func(Scope) error { return nil })
	case t.config.Wake:
		return nil
	}
	return fmt.Errorf("%w, so there is nothing to continue: give it input", checkpoint.ErrNotFound)
}

// readerOf returns a cursor in the unfinished subgraph, at any depth, that reads
// posts and would hand these writes up. It returns nil if there is none.
func (c *cursor) readerOf(ctx context.Context, writes []state.Write) (*cursor, error) {
	post := &threadlog.Item{Writes: appendStored(nil, writes)}
	if len(writes) == 0 || len(post.Writes) < len(writes) {
		return nil, nil
	}
	for i := range c.outcomes {
		sub := c.nodeOf(i).subgraph
		host := c.recorder.progressOf(i)
		if sub == nil || !sub.prog.readsPosts || c.outcomes[i].done || host == nil || host.Graph == nil {
			continue
		}
		inner, err := c.openSubgraph(ctx, i)
		if err != nil {
			return nil, err
		}
		if !inner.reaches(post) || inner.atInput() {
			continue
		}
		if deeper, err := inner.readerOf(ctx, writes); deeper != nil || err != nil {
			return deeper, err
		}
		return inner, nil
	}
	return nil, nil
}
