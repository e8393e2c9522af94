package engine

import (
	"github.com/gyregraph/gyre/internal/plan"
	"github.com/gyregraph/gyre/internal/state"
)

// stepBuffers holds the arrays that a run's steps work in. Unlike views and
// tasks they never reach user code, so the next run can have them.
type stepBuffers struct {
	planner plan.Planner[taskInput]
	// outcomes is parallel to the planner's tasks.
	outcomes []outcome
	// writes holds those of all finished tasks, while they are staged.
	writes []state.Write
}

// takeBuffers returns empty buffers. Reusing them makes a short run or a wide
// step over a tenth faster.
func (p *Program) takeBuffers() *stepBuffers {
	if b, ok := p.buffers.Get().(*stepBuffers); ok {
		return b
	}
	return &stepBuffers{planner: plan.Planner[taskInput]{Graph: &p.wiring}}
}

// A wider step's arrays are left to the garbage collector, as clearing them
// would slow down the small runs that came after.
const maxPooledTasks = 1024

func (p *Program) returnBuffers(b *stepBuffers) {
	if cap(b.outcomes) > maxPooledTasks || cap(b.writes) > maxPooledTasks {
		return
	}
	b.planner.Reset()
	clear(b.outcomes[:cap(b.outcomes)])
	clear(b.writes[:cap(b.writes)])
	b.outcomes = b.outcomes[:0]
	b.writes = b.writes[:0]
	p.buffers.Put(b)
}
