package gyretest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/approval"
	"github.com/gyregraph/gyre/internal/calls"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/engine"
	"github.com/gyregraph/gyre/internal/hosting"
	"github.com/gyregraph/gyre/internal/threadlog"
	"github.com/gyregraph/gyre/tool"
)

// A player answers a graph's calls and questions from a scene. It finds each by
// its content, so the order in which parallel work comes does not matter.
type player struct {
	script        *script
	runs          map[string]bool // whether a tool runs, where an option says
	runsAll       bool
	ignoredFields []string
	post          func([]threadlog.Write) error

	// mayEnd is set during the step in which the recorded run stopped, where it may not have come to a call.
	mayEnd bool

	mu    sync.Mutex // guards the rest, and the scene, while the graph runs
	scene *scene
	comparer
	recording  engine.Recording // one for all the runs, so that none encodes the conversation anew
	used       int              // counts the calls that were answered
	difference error            // the first
}

var errRecordEnds = tool.Fatal(errors.New("the record ends here"))

// fail keeps a difference, since the graph may swallow the error that this returns.
func (p *player) fail(err error) error {
	if p.difference == nil {
		p.difference = err
	}
	return tool.Fatal(err)
}

// A query is a call that the graph makes. It has either a model's request or a tool's arguments.
type query struct {
	task      string
	address   string
	request   threadlog.Request
	arguments json.RawMessage
}

func newQuery(ctx context.Context) query {
	where := engine.TaskOf(ctx).Whereabouts()
	return query{task: where.Task, address: addressOf(where.Address)}
}

func (q query) isLike(c *call) bool { return (q.arguments == nil) == (c.Tool == nil) }

// differsFrom shows a query against a recorded call, or against nothing.
func (p *player) differsFrom(q query, c *call) error {
	what := fmt.Sprintf("the call of %q", q.task)
	content := q.arguments
	if content == nil {
		what = fmt.Sprintf("the request of %q", q.task)
		content = requestJSON(len(q.request.Hashes), q.request.Item)
	}
	if c == nil {
		return p.fail(p.differs(what+", of which the record has no more", nil, content))
	}
	return p.fail(p.differs(what, p.contentOf(c), content))
}

func (p *player) contentOf(c *call) json.RawMessage {
	if c.Tool != nil {
		return toolCallJSON(c.Tool.Call.Name, c.Tool.Call.Args)
	}
	items, err := p.script.requests.Items(c.ID)
	if err != nil || len(items) < calls.FirstMessage {
		return encode(object{"damaged": fmt.Sprint(err)})
	}
	return requestJSON(len(items), func(i int) json.RawMessage { return items[i] })
}

func (p *player) answers(c *call, q query) bool {
	if c.Tool != nil {
		return p.same(p.contentOf(c), q.arguments)
	}
	parts, err := p.script.requests.Parts(c.ID)
	return err == nil && p.sameRequest(parts, q.request)
}

// find returns the first unused call with a query's content. Where several tasks
// made the same call each gets its own, and a spare one comes last.
func (p *player) find(q query) *call {
	for _, want := range []struct{ own, spare bool }{{true, false}, {true, true}, {false, false}} {
		for _, c := range p.scene.calls {
			candidate := !c.used && c.spare == want.spare && (c.address == q.address) == want.own
			if candidate && q.isLike(c) && p.answers(c, q) {
				return c
			}
		}
	}
	return nil
}

// missing returns the error for a query that no recorded call answers.
func (p *player) missing(q query) error {
	var nearest *call
	for _, c := range p.scene.calls {
		switch {
		case c.used || c.spare || !q.isLike(c):
		case c.address == q.address:
			return p.differsFrom(q, c)
		case nearest == nil || c.Path == q.task && nearest.Path != q.task:
			nearest = c
		}
	}
	switch {
	case p.mayEnd:
		return errRecordEnds
	case len(p.script.requests) == 0:
		return p.fail(fmt.Errorf("%w, which has no calls at all: give the graph gyre.Record() before it runs the thread", ErrDiffers))
	}
	return p.differsFrom(q, nearest)
}

// use marks a call as answered, and sends the posts that came after it.
func (p *player) use(c *call) error {
	c.used = true
	p.used++
	if err := p.postAll(c.posts); err != nil {
		return p.fail(err)
	}
	return nil
}

func (p *player) postAll(posts [][]threadlog.Write) error {
	for _, writes := range posts {
		if err := p.post(writes); err != nil {
			return err
		}
	}
	return nil
}

// generate is the [chat.Interceptor] that stands in for all models.
func (p *player) generate(ctx context.Context, _ chat.Model, req chat.Request, _ chat.GenerateFunc) (chat.Message, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.difference != nil {
		return chat.Message{}, tool.Fatal(p.difference)
	}
	if engine.TaskOf(ctx).Recording() == nil {
		return chat.Message{}, p.fail(errors.New("a model was called outside any task of the thread, and such calls are not recorded"))
	}
	req.Messages = req.Messages.Repair()
	q := newQuery(ctx)
	q.request = calls.ItemsOf(&p.recording, req)
	c := p.find(q)
	if c == nil {
		return chat.Message{}, p.missing(q)
	}
	if err := p.use(c); err != nil {
		return chat.Message{}, err
	}
	return c.Model.Reply, c.Err
}

// lookUp is the [engine.CachePlayer]. It gives a task what its cache gave it in the record.
func (p *player) lookUp(t *engine.Task) *threadlog.Note {
	p.mu.Lock()
	defer p.mu.Unlock()
	address := newQuery(t).address
	for _, c := range p.scene.lookups[address] {
		if c.used || c.spare {
			continue
		}
		c.used = true
		if !c.details.Cache.Hit {
			return nil
		}
		return &threadlog.Note{Writes: c.note.Writes, Routes: c.note.Routes, Value: c.details.Cache.Output}
	}
	return nil
}

// callTool is the [calls.ToolPlayer].
func (p *player) callTool(ctx context.Context, called *calls.Tool[tool.Result], run func() (tool.Result, error)) (tool.Result, error) {
	q := newQuery(ctx)
	q.arguments = toolCallJSON(called.Name, called.Args)
	c, err := p.startTool(q, called)
	if err != nil {
		return tool.Result{}, err
	}
	if c != nil {
		return recordedResult(c), c.Err
	}
	result, err := run()
	if gyre.IsPause(err) {
		return result, err
	}
	if difference := p.endTool(ctx, q, result, err); difference != nil {
		return tool.Result{}, difference
	}
	return result, err
}

// startTool returns the recorded call that answers for a tool, or nil if the tool is to run.
func (p *player) startTool(q query, called *calls.Tool[tool.Result]) (*call, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.difference != nil {
		return nil, tool.Fatal(p.difference)
	}
	c := p.find(q)
	hostsGraph := p.script.hosts[q.address] || c != nil && p.script.hosts[c.address]
	runs, chosen := p.runs[called.Name]
	if !chosen {
		runs = p.runsAll || hostsGraph
	}
	switch {
	case c == nil && runs && (hostsGraph || p.mayEnd): // it may have paused, and so have no record in this scene
		return nil, nil
	case c == nil:
		return nil, p.missing(q)
	}
	called.Message = c.details.Tool.Message
	if runs {
		return nil, nil
	}
	return c, p.skip(c)
}

// skip uses a tool's call, and with it all that the tool asked of models and people.
func (p *player) skip(c *call) error {
	for _, inner := range p.scene.calls {
		if inner.ID < c.ID && !inner.used && inner.within(c) {
			if err := p.use(inner); err != nil {
				return err
			}
		}
	}
	for _, a := range p.scene.answers {
		ownApproval := a.address == c.address && isApproval(a.question)
		if a.row < c.ID && strings.HasPrefix(a.address, c.address) && !ownApproval {
			a.used = true
		}
	}
	return p.use(c)
}

// within reports whether c was made by a tool during its call.
func (c *call) within(outer *call) bool {
	return strings.HasPrefix(c.address, outer.address) && (c.Model != nil || c.address != outer.address)
}

func isApproval(q *threadlog.Question) bool {
	var request approval.Request
	return codec.Unmarshal(q.Value, &request) == nil && request.Tool != "" && request.Args != nil
}

func recordedResult(c *call) tool.Result {
	result := c.Tool.Result
	if len(c.note.Writes)+len(c.note.Routes) > 0 {
		result.Update = hosting.Update(engine.StoredUpdate(c.note)).(gyre.Update)
	}
	return result
}

// endTool compares what a tool gave with the record.
func (p *player) endTool(ctx context.Context, q query, result tool.Result, failure error) error {
	var update threadlog.Note
	if result.Update != nil {
		var err error
		update, err = engine.TaskOf(ctx).EncodeUpdate(hosting.Body(result.Update).(engine.Body))
		if err != nil {
			return tool.Fatal(err)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	c := p.find(q)
	switch {
	case p.difference != nil:
		return tool.Fatal(p.difference)
	case c == nil:
		return p.missing(q)
	case c.cancelled():
		return errors.Join(c.Err, p.use(c))
	}
	want := resultJSON(c.Tool.Result, c.note, c.Err)
	got := resultJSON(result, &update, failure)
	// The message of what stopped a run names where that happened.
	bothStopped := tool.StopsRun(c.Err) && failure != nil && tool.StopsRun(failure)
	if !p.same(want, got) && !bothStopped {
		return p.fail(p.differs(fmt.Sprintf("the result of %q", q.task), want, got))
	}
	return p.use(c)
}

// checkAllUsed reports the first call or question of the scene that the graph did not come to.
func (p *player) checkAllUsed() error {
	for _, a := range slices.Concat(p.scene.answersWithUpdate, p.scene.answers) {
		if !a.used {
			return p.differs(fmt.Sprintf("%q did not ask", a.question.Task), questionJSON(a.question), nil)
		}
	}
	for _, c := range p.scene.calls {
		if !c.used && !c.spare && !c.cancelled() {
			return p.differs(fmt.Sprintf("%q did not make a call", c.Path), p.contentOf(c), nil)
		}
	}
	return nil
}
