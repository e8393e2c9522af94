package model

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/middleware"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/tool"
)

type State struct {
	agent.State
	Posts []string `json:"posts" gyre:"append"`
	Note  string   `json:"note"`
}

// renamedState is State in every other release.
type renamedState struct {
	agent.State
	Posts []string `json:"notices" gyre:"append,was=posts"`
	Note  string   `json:"note"`
}

// A design is a graph as data: layers of parallel nodes.
type design struct {
	layers   [][]nodeDesign
	hasAgent bool
}

type nodeDesign struct {
	script     []action
	sends      int // if not zero, the node is a worker with so many items
	subgraph   *design
	agent      bool
	readsPosts bool
}

type action struct {
	verb     string
	duration time.Duration
	branches [][]action
}

var verbs = []string{"effect", "ask", "ask", "ask within", "receive", "receive within", "sleep", "work", "work", "order", "fail", "map"}

func generate(r *rand.Rand, depth int) *design {
	d := new(design)
	for range 1 + r.IntN(2) {
		var layer []nodeDesign
		for range 1 + r.IntN(3-depth/2) {
			var n nodeDesign
			switch kind := r.IntN(10); {
			case kind == 0 && depth < 2:
				n.subgraph = generate(r, depth+1)
			case kind == 1 && depth == 0 && !d.hasAgent:
				n.agent, d.hasAgent = true, true
			case kind == 2:
				n.sends, n.script = 2+r.IntN(2), script(r, 1)
			default:
				n.script, n.readsPosts = script(r, 0), r.IntN(12) == 0
			}
			layer = append(layer, n)
		}
		d.layers = append(d.layers, layer)
	}
	return d
}

func script(r *rand.Rand, depth int) (actions []action) {
	for range 1 + r.IntN(2) {
		a := action{verb: verbs[r.IntN(len(verbs))], duration: time.Duration(1+r.IntN(4)) * time.Minute}
		if a.verb == "map" && depth > 0 {
			a.verb = "effect"
		}
		if a.verb == "map" {
			a.branches = [][]action{script(r, 1), script(r, 1)}
		}
		actions = append(actions, a)
	}
	return actions
}

// A release is one version of the program.
type release struct {
	wording int  // changes every question
	renamed bool // has renamedState
	version int
}

// compile builds a release of a design.
func (w *witness) compile(d *design, r release, saver checkpoint.Saver) gyre.Hostable {
	options := []gyre.CompileOption{gyre.WithName("model"), gyre.Upgrade(r.version, nil)}
	if saver != nil {
		options = append(options, gyre.WithSaver(saver))
	}
	if r.renamed {
		return must(build[renamedState](w, d, r).Compile(options...))
	}
	return must(build[State](w, d, r).Compile(options...))
}

func build[S any](w *witness, d *design, r release) *gyre.Builder[S] {
	b, from := gyre.New[S](), gyre.Start
	for i, layer := range d.layers {
		gather := fmt.Sprint("gather", i)
		b.AddNode(gather, func(context.Context, *S) (gyre.Update, error) { return nil, nil }, gyre.Defer())
		for j, n := range layer {
			name := fmt.Sprint("n", i, j)
			run := func(ctx context.Context, _ *S) (gyre.Update, error) { return nil, w.run(ctx, n.script, r) }
			switch {
			case n.subgraph != nil:
				n.subgraph.hasAgent = d.hasAgent // so that the agent is the only one to read posts
				b.AddSubgraph(name, must(build[S](w, n.subgraph, r).Compile()))
			case n.agent:
				b.AddSubgraph(name, w.agent())
			case n.sends > 0:
				worker := gyre.NewWorker(name, func(ctx context.Context, s *S, _ int) (gyre.Update, error) { return run(ctx, s) })
				b.AddWorker(worker).AddFanOut(from, func(*S) gyre.Route { return worker.Send([]int{1, 2, 3}[:n.sends]...) }, name)
			case n.readsPosts && !d.hasAgent:
				b.AddNode(name, run, gyre.ReadsPosts())
			default:
				b.AddNode(name, run)
			}
			if n.sends == 0 {
				b.AddEdge(from, name)
			}
			b.AddEdge(name, gather)
		}
		from = gather
	}
	return b
}

// run performs a script in a node or a task.
func (w *witness) run(ctx context.Context, script []action, r release) error {
	w.started(ctx)
	for i, a := range script {
		if err := w.perform(ctx, i, a, r); err != nil {
			return err
		}
	}
	return nil
}

var errDown = errors.New("the service is down")

func (w *witness) perform(ctx context.Context, i int, a action, r release) (err error) {
	place := fmt.Sprintf("%s/%d", gyre.TaskID(ctx), i)
	question := fmt.Sprintf("%s in wording %d", place, r.wording)
	var got reply
	switch a.verb {
	case "effect":
		return w.effect(ctx, place, false)
	case "order":
		return w.order(ctx, place)
	case "fail":
		if w.isDown() {
			return errDown
		}
		return nil
	case "sleep":
		return gyre.Sleep(ctx, a.duration)
	case "work":
		return w.work(ctx, a.duration)
	case "map":
		branch := gyre.NewTask(fmt.Sprint("branch", i), func(ctx context.Context, j int) (int, error) {
			return j, w.run(ctx, a.branches[j], r)
		})
		_, err := branch.Map(ctx, []int{0, 1})
		return err
	case "ask":
		got, err = gyre.Interrupt[reply](ctx, question)
	case "ask within":
		got, err = gyre.InterruptWithin(ctx, a.duration, question, reply{})
	case "receive":
		got, err = gyre.Receive[reply](ctx, signalName)
	case "receive within":
		got, err = gyre.ReceiveWithin(ctx, a.duration, signalName, reply{})
	}
	if err == nil {
		w.read(place, question, got)
	}
	return err
}

// effect does something that must not be done again once its result is stored.
func (w *witness) effect(ctx context.Context, name string, needsService bool) error {
	_, err := gyre.NewTask("effect", func(_ context.Context, name string) (int, error) {
		if needsService && w.isDown() {
			return 0, errDown
		}
		w.doing(name)
		return 0, nil
	}).Call(ctx, name)
	if err == nil {
		w.done(name)
	}
	return err
}

// order charges, and then ships or else releases the stock, but never both.
func (w *witness) order(ctx context.Context, place string) error {
	err := w.effect(ctx, place+" charge", true)
	switch {
	case err == nil:
		w.chose(place, "ship")
		return w.effect(ctx, place+" ship", false)
	case errors.Is(err, errDown):
		err = w.effect(ctx, place+" release", false)
		if err == nil {
			w.chose(place, "release")
		}
	}
	return err
}

func (w *witness) work(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		w.stopped(ctx)
		return ctx.Err()
	}
}

// agent returns one that wants to pay once for each message from a user, with approval.
func (w *witness) agent() gyre.Hostable {
	model := chattest.Func(func(ctx context.Context, req chat.Request) (chat.Message, error) {
		w.asked(req.Messages)
		if err := w.work(ctx, time.Minute); err != nil {
			return chat.Message{}, err
		}
		if n := len(req.Messages); n > 0 && req.Messages[n-1].Role == chat.RoleUser {
			return chattest.Call("pay", "{}"), nil
		}
		return chat.Assistant("done"), nil
	})
	pay := tool.New("pay", "Pays.", func(ctx context.Context, _ struct{}) (string, error) {
		return "paid", w.effect(ctx, gyre.TaskID(ctx)+" pay", false)
	})
	return must(agent.New[agent.State](agent.Config{Model: model, Tools: tool.Set{pay}, Middleware: []agent.Middleware{middleware.Approve()}}))
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
