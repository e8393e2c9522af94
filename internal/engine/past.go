package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// A Past reads the states that a thread and its subgraphs have had. Reading them
// in the order in which they were saved costs what each step changed.
// It takes no claim, and is not safe for concurrent use.
type Past struct {
	Thread Thread
	head   *threadlog.Loaded // the thread as of some row, or nil
}

// maxStride is how many rows a Past goes forward. Beyond that, loading is likely to be quicker.
const maxStride = 1024

// State returns the state of a checkpoint, which may be a subgraph's. If through is not
// zero, it is as the head showed when that row was the newest: with the writes of
// the finished tasks. One that the thread no longer has is [checkpoint.ErrNotFound].
func (p *Past) State(ctx context.Context, id threadlog.ID, through int64) (*Frozen, error) {
	row := max(id.Seq(), through)
	if !p.advance(ctx, row) || p.find(id) == nil || through != 0 && p.head.Last != row {
		var err error
		p.head, err = threadlog.LoadUpTo(ctx, p.Thread.Program.config.Saver, p.Thread.ID, row)
		if err != nil {
			return nil, err
		}
	}
	g := p.find(id)
	if g == nil {
		return nil, fmt.Errorf("checkpoint %v: %w", id, checkpoint.ErrNotFound)
	}
	path := g.Checkpoint.Path
	prog := p.Thread.Program.programAt(&p.head.Progress, path)
	if prog == nil {
		return freezeStored(g), nil
	}
	if through == 0 {
		v, err := prog.valuesOf(g)
		if err != nil {
			return nil, errors.Join(checkpoint.ErrNotFound, err) // the graph can no longer show it
		}
		return v.current().Freeze(), nil
	}
	snapshot, err := prog.snapshot(p.Thread.ID, p.head.Find(path...), asHead)
	if err != nil {
		return nil, errors.Join(checkpoint.ErrNotFound, err)
	}
	return snapshot.State.Freeze(), nil
}

// advance brings the head up to at least a row, and reports whether it could.
func (p *Past) advance(ctx context.Context, row int64) bool {
	if p.head == nil || p.head.Last == 0 || row > p.head.Last+maxStride {
		return false
	}
	if row <= p.head.Last {
		return true
	}
	for _, err := range p.head.Follow(ctx, p.Thread.Program.config.Saver, p.Thread.ID, row) {
		if err != nil {
			return false // loading tells whether the fault lasts
		}
	}
	for g := range p.head.Graphs() {
		if v, decoded := g.Decoded.(*values); decoded && !v.CatchUp(g) {
			return false
		}
	}
	return true
}

// find returns the graph that is at a checkpoint and whose state is known, or nil.
func (p *Past) find(id threadlog.ID) *threadlog.Graph {
	for g := range p.head.Graphs() {
		if g.Checkpoint.ID == id && g.HasState() {
			return g
		}
	}
	return nil
}

// programAt returns the subgraph that the task at a path hosts. It returns nil
// for a graph that a task called, and for one that the program no longer has.
func (p *Program) programAt(host *threadlog.Progress, path []string) *Program {
	if len(path) == 0 || p == nil {
		return p
	}
	if host.Graph == nil {
		return nil
	}
	at := host.Graph.Checkpoint
	for i := range at.Next {
		if at.Key(i) == path[0] {
			return p.Subgraph(at.Next[i].Node).programAt(host.Find(path[0]), path[1:])
		}
	}
	return nil
}

// Subgraph returns the graph that serves as a node, or nil.
func (p *Program) Subgraph(node string) *Program {
	if n := p.named[node]; n != nil && n.subgraph != nil {
		return n.subgraph.prog
	}
	return nil
}

// IsEntrypoint reports whether the program was made from a function.
func (p *Program) IsEntrypoint() bool { return p.entrypoint }
