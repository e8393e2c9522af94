package langgraph

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/events"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/langgraph/render"
	"github.com/gyregraph/gyre/server/internal/langgraph/wire"
	"github.com/gyregraph/gyre/server/internal/rawjson"
	"github.com/gyregraph/gyre/server/internal/runs"
)

// Launch is what both commands that start a run can say about it.
type Launch struct {
	Config       wire.Config    `json:"config"`
	Context      rawjson.Object `json:"context"`
	Metadata     rawjson.Object `json:"metadata"`
	StrictResume bool           `json:"strict_resume"`
}

// order asks for a run whose events include all that the protocol has.
func (l *Launch) order(thread string, in *RunCreation) (runs.Order, error) {
	in.Config = l.Config
	in.Context = l.Context
	in.Metadata = l.Metadata
	in.IfNotExists = "create"
	in.StreamMode = wire.Words{"values", "updates", "messages-tuple", "tools", "custom", "tasks"}
	in.StreamSubgraphs = true
	order, err := in.order(thread)
	order.Request.Live = true
	return order, err
}

func launched(run *runs.Run) response {
	return response{Result: object{"run_id": run.ID}, Meta: &progress{run.Thread, render.Through(run.After)}}
}

type runStart struct {
	Launch
	AssistantID string          `json:"assistant_id"`
	Input       json.RawMessage `json:"input"`
	Strategy    string          `json:"multitask_strategy"`
	OldStrategy string          `json:"multitaskStrategy"`
}

// startRun takes its input as the answer if the thread waits for one.
func (c *call) startRun(p *runStart) (response, error) {
	in := &RunCreation{}
	in.AssistantID = p.AssistantID
	in.MultitaskStrategy = cmp.Or(p.Strategy, p.OldStrategy)
	answers, err := c.isAnswer(p)
	if err != nil {
		return response{}, err
	}
	if answers {
		in.Command = &wire.Command{Resume: p.Input}
	} else {
		in.Input = p.Input
	}
	order, err := p.order(c.threadID, in)
	if err != nil {
		return response{}, err
	}
	if err := c.adapt(c.threadID, &order.Request); err != nil {
		return response{}, err
	}
	run, err := c.client.Start(c.ctx, order)
	if err != nil {
		return response{}, err
	}
	return launched(run), nil
}

func (c *call) isAnswer(p *runStart) (bool, error) {
	forks := p.Config.Configurable.Text("checkpoint_id") != ""
	if forks || rawjson.Absent(p.Input) {
		return false, nil
	}
	thread, err := c.client.Thread(c.ctx, c.threadID)
	if fault.Is(err) {
		return false, nil // the run creates it
	}
	if err != nil || thread.Status != ledger.ThreadInterrupted {
		return false, err
	}
	head, err := c.client.State(c.ctx, c.threadID, "")
	return len(head.Questions) > 0, err
}

// Answer is the response to one interrupt.
type Answer struct {
	Namespace []string        `json:"namespace"` // the id is enough
	ID        string          `json:"interrupt_id"`
	Response  json.RawMessage `json:"response"`
}

type inputRespond struct {
	Launch
	Answer
	Responses []Answer        `json:"responses"`
	Update    json.RawMessage `json:"update"`
	Goto      json.RawMessage `json:"goto"`
}

func (c *call) checkHasRun() error {
	thread, err := c.client.Thread(c.ctx, c.threadID)
	if fault.Is(err) || err == nil && thread.Graph == "" {
		return &refusal{"no_such_run", "the thread has had no run"}
	}
	return err
}

func (c *call) answer(p *inputRespond) (response, error) {
	if err := c.checkHasRun(); err != nil {
		return response{}, err
	}
	if len(p.Responses) == 0 {
		p.Responses = []Answer{p.Answer}
	}
	answers := rawjson.Object{}
	for _, a := range p.Responses {
		if !wire.IsInterruptID(a.ID) {
			return response{}, &refusal{"no_such_interrupt", "interrupt_id: " + string(rawjson.Quote(a.ID)) + " is not the id of an interrupt"}
		}
		answers[a.ID] = a.Response
	}
	resume, err := codec.Marshal(answers)
	if err != nil {
		return response{}, err
	}
	order, err := p.order(c.threadID, &RunCreation{Command: &wire.Command{Resume: resume, Update: p.Update, Goto: p.Goto}})
	if err != nil {
		return response{}, err
	}
	if err := c.adapt(c.threadID, &order.Request); err != nil {
		return response{}, err
	}
	run, err := c.client.Start(c.ctx, runs.Order{Thread: c.threadID, Request: order.Request})
	if err != nil {
		return response{}, err
	}
	return launched(run), nil
}

type stateGet struct {
	Namespace []string `json:"namespace"`
	Keys      []string `json:"keys"`
}

func (c *call) peekState(p *stateGet) (response, error) {
	state, err := c.state(address{Namespace: strings.Join(p.Namespace, "|")}, false)
	if err != nil {
		return response{}, err
	}
	result := object{"values": state.Values}
	if p.Keys != nil {
		result["values"], err = state.Values.Only(p.Keys)
	}
	if state.Checkpoint.ID != nil {
		result["checkpoint"] = object{"id": state.Checkpoint.ID, "ns": state.Checkpoint.Namespace}
	}
	return response{Result: result}, err
}

type checkpointsList struct {
	Namespace []string `json:"namespace"`
	Limit     *int     `json:"limit"`
	Before    string   `json:"before"`
}

func (c *call) listCheckpoints(p *checkpointsList) (response, error) {
	page, err := c.page(Paging{Limit: p.Limit})
	if err != nil {
		return response{}, err
	}
	found := []object{}
	for state, err := range c.history(address{Namespace: strings.Join(p.Namespace, "|")}, p.Before) {
		if err != nil {
			return response{}, err
		}
		found = append(found, object{
			"id":        state.Checkpoint.ID,
			"timestamp": state.CreatedAt,
			"step":      state.Metadata["step"],
			"metadata":  state.Metadata,
		})
		if len(found) == page.Limit {
			break
		}
	}
	return response{Result: object{"checkpoints": found}}, nil
}

type treeGet struct {
	Run string `json:"run_id"`
}

type branch struct {
	Namespace []string  `json:"namespace"`
	Status    string    `json:"status"`
	Graph     string    `json:"graph_name"`
	Children  []*branch `json:"children,omitzero"`
}

// tree sums up the lifecycle events of a run, or of the thread's latest.
func (c *call) tree(p *treeGet) (_ response, err error) {
	if p.Run != "" {
		p.Run, err = parseID("run_id", p.Run)
		if err != nil {
			return response{}, err
		}
	}
	feed, err := c.client.FollowThread(c.ctx, c.threadID)
	if err != nil {
		return response{}, err
	}
	defer feed.Close()
	all := branches{}
	add := rendering(&render.Protocol{}, func(frame render.Frame) error {
		all.add(frame.Data.(*render.Event).Params)
		return nil
	})
	err = feed.Read(c.ctx, func(e *events.Entry) error {
		if p.Run != "" && e.Run != p.Run {
			return nil
		}
		return add(e)
	})
	if err != nil {
		return response{}, err
	}
	if all[""] == nil {
		return response{}, &refusal{"no_such_run", "the thread has no run whose events are kept"}
	}
	return response{Result: object{"tree": all[""]}}, nil
}

// branches holds the branches of one run by their namespaces.
type branches map[string]*branch

func (all branches) add(event render.Params) {
	change, ok := event.Data.(render.Lifecycle)
	if !ok {
		return
	}
	if change.Event == "running" {
		clear(all)
	}
	key := strings.Join(event.Namespace, "|")
	if all[key] == nil {
		all[key] = &branch{Namespace: event.Namespace, Graph: change.Graph}
		if depth := len(event.Namespace); depth > 0 {
			if parent := all[strings.Join(event.Namespace[:depth-1], "|")]; parent != nil {
				parent.Children = append(parent.Children, all[key])
			}
		}
	}
	all[key].Status = change.Event
}
