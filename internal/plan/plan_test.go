package plan

import (
	"reflect"
	"testing"
)

func TestSchedules(t *testing.T) {
	for name, test := range map[string]struct {
		graph Graph
		sends map[int][]int
		want  [][]int // the steps after node 0's
	}{
		"named tasks are sorted and merged, and sent ones follow in order": {
			graph: Graph{Nodes: []Node{{Edges: []int{2, 1, 2}}, {}, {}}},
			sends: map[int][]int{0: {2, 1}},
			want:  [][]int{{1, 2, 2, 1}},
		},
		"a join waits for all its sources and fires once": {
			graph: Graph{
				Nodes: []Node{{Edges: []int{1, 2}}, {Sources: []Source{{0, 0}}}, {Edges: []int{3}}, {Sources: []Source{{0, 1}}}, {}},
				Joins: []Join{{From: []int{1, 3}, To: 4}},
			},
			want: [][]int{{1, 2}, {3}, {4}},
		},
		"a deferred node waits for sent tasks, but a send to it does not": {
			graph: Graph{Nodes: []Node{{Edges: []int{1}}, {Deferred: true}, {}}},
			sends: map[int][]int{0: {2}, 2: {1}},
			want:  [][]int{{2}, {1}, {1}},
		},
	} {
		p := Planner[struct{}]{Graph: &test.graph}
		var got [][]int
		for step := []int{0}; len(step) > 0 && len(got) < 10; {
			p.Retire()
			for _, node := range step {
				p.Finish(node)
				for _, to := range test.sends[node] {
					p.Send(to, node, struct{}{})
				}
			}
			p.Plan()
			step = nil
			for _, task := range p.Tasks {
				step = append(step, task.Node)
			}
			if step != nil {
				got = append(got, step)
			}
		}
		if !reflect.DeepEqual(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}
