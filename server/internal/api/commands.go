package api

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/render"
	"github.com/gyregraph/gyre/server/internal/wire"
)

// Launch is what both commands that start a run can say about it.
type Launch struct {
	Config       wire.Config `json:"config"`
	Context      wire.Object `json:"context"`
	Metadata     wire.Object `json:"metadata"`
	StrictResume bool        `json:"strict_resume"`
}

// launch starts a run whose events include all that the protocol has.
func (c *call) launch(l *Launch, in *RunCreation) (response, error) {
	in.Config, in.Context, in.Metadata, in.IfNotExists = l.Config, l.Context, l.Metadata, "create"
	in.StreamMode, in.StreamSubgraphs = wire.Words{"values", "updates", "messages-tuple", "tools", "custom", "tasks"}, true
	o, err := c.order(in)
	if err != nil {
		return response{}, err
	}
	o.Request.Live = true
	run, seq, err := c.Runs.Accept(c.ctx, o)
	return response{Result: object{"run_id": run.ID}, Meta: &progress{run.Thread, render.Through(seq)}}, err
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
	in := &RunCreation{RunOptions: wire.RunOptions{AssistantID: p.AssistantID, Input: p.Input, MultitaskStrategy: cmp.Or(p.Strategy, p.OldStrategy)}}
	thread, err := c.thread()
	if err != nil && !wire.IsFault(err) {
		return response{}, err
	}
	forks := p.Config.Configurable.Text("checkpoint_id") != ""
	if err == nil && thread.Active == 0 && thread.Status == ledger.ThreadInterrupted && !wire.Absent(p.Input) && !forks {
		head, err := c.Runs.Snapshot(c.ctx, &thread, "")
		if err != nil {
			return response{}, err
		}
		if len(head.Questions) > 0 {
			in.Input, in.Command = nil, &wire.Command{Resume: p.Input}
		}
	}
	return c.launch(&p.Launch, in)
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

func (c *call) answer(p *inputRespond) (response, error) {
	thread, err := c.thread()
	if wire.IsFault(err) || err == nil && thread.Runs == 0 && thread.Graph == "" {
		return response{}, &refusal{"no_such_run", "the thread has had no run"}
	} else if err != nil {
		return response{}, err
	}
	if len(p.Responses) == 0 {
		p.Responses = []Answer{p.Answer}
	}
	answers := wire.Object{}
	for _, a := range p.Responses {
		if !wire.IsInterruptID(a.ID) {
			return response{}, &refusal{"no_such_interrupt", "interrupt_id: " + string(wire.Quote(a.ID)) + " is not the id of an interrupt"}
		}
		answers[a.ID] = a.Response
	}
	resume, err := codec.Marshal(answers)
	if err != nil {
		return response{}, err
	}
	return c.launch(&p.Launch, &RunCreation{
		RunOptions: wire.RunOptions{AssistantID: cmp.Or(thread.Assistant, thread.Graph)},
		Command:    &wire.Command{Resume: resume, Update: p.Update, Goto: p.Goto},
	})
}

type stateGet struct {
	Namespace []string `json:"namespace"`
	Keys      []string `json:"keys"`
}

func (c *call) peekState(p *stateGet) (response, error) {
	state, err := c.state(address{Namespace: strings.Join(p.Namespace, "|")}, false)
	result := object{"values": state.Values}
	if p.Keys != nil {
		result["values"] = pick(state.Values, p.Keys)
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
		found = append(found, object{"id": state.Checkpoint.ID, "timestamp": state.CreatedAt, "step": state.Metadata["step"], "metadata": state.Metadata})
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
	filter := ledger.BatchFilter{Owner: c.owner, Thread: c.threadID}
	if p.Run != "" {
		if filter.Run, err = parseID("run_id", p.Run); err != nil {
			return response{}, err
		}
	}
	branches := map[string]*branch{}
	_, err = c.Runs.Events(c.ctx, filter).Read(c.ctx, rendering(&render.Protocol{}, func(frame render.Frame) error {
		params := frame.Data.(*render.Event).Params
		change, ok := params.Data.(render.Lifecycle)
		if !ok {
			return nil
		}
		if change.Event == "running" {
			clear(branches)
		}
		key := strings.Join(params.Namespace, "|")
		if branches[key] == nil {
			branches[key] = &branch{Namespace: params.Namespace, Graph: change.Graph}
			if parent := branches[strings.Join(params.Namespace[:max(len(params.Namespace)-1, 0)], "|")]; parent != nil && key != "" {
				parent.Children = append(parent.Children, branches[key])
			}
		}
		branches[key].Status = change.Event
		return nil
	}))
	if err == nil && branches[""] == nil {
		err = &refusal{"no_such_run", "the thread has no run whose events are kept"}
	}
	return response{Result: object{"tree": branches[""]}}, err
}
