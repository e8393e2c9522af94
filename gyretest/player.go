package gyretest

import (
	"context"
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

	mu         sync.Mutex // guards the rest, and the scene, while the graph runs
	scene      *scene
	shown      shower
	used       int   // counts the calls that were answered
	difference error // the first
}

var errRecordEnds = tool.Fatal(errors.New("the record ends here"))

func (p *player) begin(s *scene) {
	p.scene = s
	p.mayEnd = false
}

// fail keeps a difference, since the graph may swallow the error that this returns.
func (p *player) fail(err error) error {
	if p.difference == nil {
		p.difference = err
	}
	return tool.Fatal(err)
}

// A query is a call that the graph makes.
type query struct {
	what    string // as in "the request of"
	task    string
	address string
	content []string
	// contentOf returns that of a recorded call, or nil if the call is of another kind.
	contentOf func(*call) []string
}

func newQuery(ctx context.Context, what string) query {
	q := query{what: what}
	if t := engine.TaskOf(ctx); t != nil {
		where := t.Whereabouts()
		q.task = where.Task
		q.address = addressOf(where.Address)
	}
	return q
}

// find returns the first unused call with a query's content. Where several tasks
// made the same call, each gets its own.
func (p *player) find(q query) *call {
	for _, ownOnly := range []bool{true, false} {
		for _, c := range p.scene.calls {
			if !c.used && (c.address == q.address) == ownOnly && slices.Equal(q.contentOf(c), q.content) {
				return c
			}
		}
	}
	return nil
}

// missing returns the error for a query that no recorded call answers.
func (p *player) missing(q query) error {
	what := fmt.Sprintf("%s %q", q.what, q.task)
	var nearest *call
	for _, c := range p.scene.calls {
		switch {
		case c.used || q.contentOf(c) == nil:
		case c.address == q.address:
			return p.fail(differs(what, joinParts(q.contentOf(c)), joinParts(q.content)))
		case nearest == nil || c.Path == q.task && nearest.Path != q.task:
			nearest = c
		}
	}
	switch {
	case p.mayEnd:
		return errRecordEnds
	case nearest != nil:
		return p.fail(differs(what, joinParts(q.contentOf(nearest)), joinParts(q.content)))
	case len(p.script.requests) == 0:
		return p.fail(fmt.Errorf("%w, which has no calls at all: give the graph gyre.Record() before it runs the thread", ErrDiffers))
	}
	return p.fail(differs(what+", of which the record has no more", "", q.content[len(q.content)-1]))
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
	req.Messages = req.Messages.Repair()
	q := newQuery(ctx, "the request of")
	q.content = p.shown.request(req)
	q.contentOf = p.requestOf
	c := p.find(q)
	if c == nil {
		return chat.Message{}, p.missing(q)
	}
	if err := p.use(c); err != nil {
		return chat.Message{}, err
	}
	return c.Model.Reply, c.Err
}

func (p *player) requestOf(c *call) []string {
	if c.Model == nil {
		return nil
	}
	items, err := p.script.requests.Items(c.ID)
	if err != nil {
		return []string{err.Error()}
	}
	return p.shown.items(items)
}

func (p *player) argumentsOf(c *call) []string {
	if c.Tool == nil {
		return nil
	}
	return p.shown.toolCall(c.Tool.Name, c.Tool.Args)
}

// callTool is the [calls.ToolPlayer].
func (p *player) callTool(ctx context.Context, called *calls.Tool[tool.Result], run func() (tool.Result, error)) (tool.Result, error) {
	q := newQuery(ctx, "the call of")
	q.contentOf = p.argumentsOf
	c, err := p.startTool(&q, called)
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
func (p *player) startTool(q *query, called *calls.Tool[tool.Result]) (*call, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.difference != nil {
		return nil, tool.Fatal(p.difference)
	}
	q.content = p.shown.toolCall(called.Name, called.Args)
	c := p.find(*q)
	hostsGraph := p.script.hosts[q.address] || c != nil && p.script.hosts[c.address]
	runs, chosen := p.runs[called.Name]
	if !chosen {
		runs = p.runsAll || hostsGraph
	}
	switch {
	case c == nil && runs && (hostsGraph || p.mayEnd): // it may have paused, and so have no record in this scene
		return nil, nil
	case c == nil:
		return nil, p.missing(*q)
	}
	var details calls.Details[any, any]
	if codec.Unmarshal(c.note.Value, &details) == nil {
		called.Message = details.Tool.Message
	}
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
	want := p.shown.result(c.Tool.Result, c.note, c.Err)
	got := p.shown.result(result, &update, failure)
	// The message of what stopped a run names where that happened.
	bothStopped := tool.StopsRun(c.Err) && failure != nil && tool.StopsRun(failure)
	if want != got && !bothStopped {
		return p.fail(differs(fmt.Sprintf("the result of %q", q.task), want, got))
	}
	return p.use(c)
}

// A pairing is a task that waits, with what it got in the record.
type pairing struct {
	wait
	answer *answer
}

// match pairs the tasks that wait with unused answers to the same questions, and uses those.
func (p *player) match(waits []wait, answers []*answer) (pairs []pairing) {
	for _, ownOnly := range []bool{true, false} {
		for _, w := range waits {
			asked := p.shown.question(w.question)
			at := slices.IndexFunc(answers, func(a *answer) bool {
				return !a.used && (a.address == addressOf(w.address)) == ownOnly && p.shown.question(a.question) == asked
			})
			if at >= 0 {
				answers[at].used = true
				pairs = append(pairs, pairing{w, answers[at]})
			}
		}
		if len(pairs) > 0 { // the others may be waiting still in the record
			break
		}
	}
	return pairs
}

// checkAllAsked reports a question that the recorded thread never asked.
func (p *player) checkAllAsked(waits []wait) error {
	for _, w := range waits {
		asked := p.shown.question(w.question)
		if slices.ContainsFunc(p.script.asked, func(q *threadlog.Question) bool { return p.shown.question(q) == asked }) {
			continue
		}
		recorded := ""
		for _, a := range slices.Backward(p.scene.answers) {
			if !a.used {
				recorded = p.shown.question(a.question)
			}
		}
		return differs(fmt.Sprintf("the question of %q", w.question.Task), recorded, asked)
	}
	return nil
}

// checkAllUsed reports the first call or question of the scene that the graph did not come to.
func (p *player) checkAllUsed() error {
	for _, a := range slices.Concat(p.scene.answersWithUpdate, p.scene.answers) {
		if !a.used {
			return differs(fmt.Sprintf("%q did not ask", a.question.Task), p.shown.question(a.question), "")
		}
	}
	for _, c := range p.scene.calls {
		if c.used || c.cancelled() {
			continue
		}
		if content := p.contentOf(c); !p.isRepeat(c, content) {
			return differs(fmt.Sprintf("%q did not make a call", c.Path), content[len(content)-1], "")
		}
	}
	return nil
}

func (p *player) contentOf(c *call) []string {
	if c.Tool != nil {
		return p.argumentsOf(c)
	}
	return p.requestOf(c)
}

// isRepeat reports whether a call was made only because its task ran again, as after a crash.
func (p *player) isRepeat(c *call, content []string) bool {
	return slices.ContainsFunc(p.scene.calls, func(other *call) bool {
		sameTask := other.address == c.address && other.Checkpoint == c.Checkpoint
		return other.used && other.Err == nil && sameTask && slices.Equal(p.contentOf(other), content)
	})
}
