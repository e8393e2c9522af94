package gyre

import (
	"github.com/gyregraph/gyre/internal/plan"
	"github.com/gyregraph/gyre/internal/state"
)

// scratch holds the arrays that a run's steps work in. Unlike views and tasks
// they never reach user code, so the next run can have them.
type scratch struct {
	planner  plan.Planner[delivery]
	outcomes []outcome
	writes   []state.Write
}

func (p *program) newScratch() *scratch {
	if s, ok := p.scratches.Get().(*scratch); ok {
		return s
	}
	return &scratch{planner: plan.Planner[delivery]{Graph: &p.wiring}}
}

// A wider step's arrays are left to the garbage collector, as clearing them
// would slow down the small runs that came after.
const maxPooledTasks = 1024

// recycle gives up the arrays of a run that has ended.
func (r *run) recycle() {
	s := r.scratch
	if r.scratch = nil; cap(s.outcomes) > maxPooledTasks || cap(s.writes) > maxPooledTasks {
		return
	}
	s.planner.Reset()
	clear(s.outcomes[:cap(s.outcomes)])
	clear(s.writes[:cap(s.writes)])
	s.outcomes, s.writes = s.outcomes[:0], s.writes[:0]
	r.prog.scratches.Put(s)
}
