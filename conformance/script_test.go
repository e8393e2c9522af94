package conformance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/checkpoint"
)

type State struct {
	Text     string            `json:"text"`
	N        int               `json:"n"`
	Flag     bool              `json:"flag"`
	Log      []string          `json:"log" gyre:"append"`
	Total    int               `json:"total" gyre:"add"`
	Meta     map[string]string `json:"meta" gyre:"merge"`
	Recent   Recent            `json:"recent"`
	Messages chat.Messages     `json:"messages"`
}

// Recent keeps the last three items.
type Recent []string

func (r Recent) Reduce(more Recent) (Recent, error) {
	r = append(r, more...)
	return r[max(0, len(r)-3):], nil
}

var errScripted = errors.New("scripted failure")

// A tally counts what the scripts of one case do.
type tally struct {
	sync.Mutex
	runs, reached map[string]int
}

func (t *tally) count(counts map[string]int, path string) int {
	t.Lock()
	defer t.Unlock()
	counts[path]++
	return counts[path]
}

func nodeName(name string) string {
	return cmp.Or(map[string]string{"START": gyre.Start, "END": gyre.End}[name], name)
}

func nodeNames(names []string) (mapped []string) {
	for _, name := range names {
		mapped = append(mapped, nodeName(name))
	}
	return mapped
}

func build(g Graph, prefix string, t *tally, saver checkpoint.Saver) (*gyre.Graph[State], error) {
	b := gyre.New[State]()
	for _, node := range g.Nodes {
		options := []gyre.NodeOption{gyre.To(nodeNames(node.Ends)...)}
		if node.Defer {
			options = append(options, gyre.Defer())
		}
		if node.Attempts > 0 {
			options = append(options, gyre.Retry(gyre.RetryPolicy{
				Attempts: node.Attempts, Backoff: time.Nanosecond, If: func(err error) bool { return errors.Is(err, errScripted) },
			}))
		}
		if node.Graph == nil {
			b.AddNode(nodeName(node.Name), script(node.Do, prefix+node.Name, t), options...)
			continue
		}
		sub, err := build(*node.Graph, prefix+node.Name+"/", t, nil)
		if err != nil {
			return nil, err
		}
		b.AddSubgraph(nodeName(node.Name), sub, options...)
	}
	for _, edge := range g.Edges {
		b.AddEdge(nodeName(edge[0]), nodeName(edge[1]))
	}
	for _, join := range g.Joins {
		b.AddJoin(nodeNames(join.From), nodeName(join.To))
	}
	for _, branch := range g.Branches {
		addBranch(b, branch)
	}
	return b.Compile(gyre.WithSaver(saver), gyre.BreakBefore(g.InterruptBefore...), gyre.BreakAfter(g.InterruptAfter...))
}

// addBranch uses the narrowest kind of router that can express the branch.
func addBranch(b *gyre.Builder[State], branch Branch) {
	from := nodeName(branch.From)
	taken := func(s *State) Route {
		if varsOf(s).holds(branch.If) {
			return branch.Then
		}
		return branch.Else
	}
	single := func(r Route) bool { return len(r.To) == 1 && len(r.Send) == 0 }
	if branch.Map == nil && single(branch.Then) && (branch.If == nil || single(branch.Else)) {
		b.AddConditionalEdges(from, func(s *State) string { return nodeName(taken(s).To[0]) }, nodeNames(branch.Ends)...)
		return
	}
	if branch.Map != nil {
		// A switch returns one label, so there is one for each place in the list.
		const none = "(none)"
		routes := map[string]string{none: gyre.End}
		for label, to := range branch.Map {
			routes[label] = nodeName(to)
		}
		for i := range max(len(branch.Then.To), len(branch.Else.To)) {
			b.AddSwitch(from, func(s *State) string {
				if to := taken(s).To; i < len(to) {
					return to[i]
				}
				return none
			}, routes)
		}
	}
	b.AddFanOut(from, func(s *State) gyre.Route {
		route := taken(s)
		if branch.Map != nil {
			route.To = nil
		}
		return varsOf(s).route(route)
	}, nodeNames(branch.Ends)...)
}

func script(actions []Action, path string, t *tally) gyre.NodeFunc[State] {
	return func(ctx context.Context, s *State) (gyre.Update, error) {
		t.count(t.runs, path)
		v := varsOf(s)
		var update Update
		var route gyre.Route
		parent := false
		for _, action := range actions {
			if !v.holds(action.If) {
				continue
			}
			switch action.Op {
			case "write":
				update = fromJSON[Update](toJSON(merged(update, expand(v, action.Update))))
			case "sum":
				sum := 0
				for _, term := range action.Terms {
					sum += v.number(term)
				}
				update = fromJSON[Update](toJSON(merged(update, map[string]int{action.Field: sum})))
			case "interrupt":
				answer, err := gyre.Interrupt[string](ctx, v.fill(action.Value))
				if err != nil {
					return nil, err
				}
				v["answer"] = answer
			case "emit":
				gyre.Emit(ctx, v.fill(action.Value))
			case "fail":
				// Gyre never cancels a task's siblings, so there is no need to wait for them.
				if t.count(t.reached, path) <= action.Times {
					return nil, errScripted
				}
			case "goto":
				route, parent = append(route, v.route(action.Route)...), parent || action.Parent
			default:
				return nil, fmt.Errorf("unknown action %q", action.Op)
			}
		}
		if parent {
			route = gyre.GotoParent(route)
		}
		return gyre.Updates{update.writes(s), route}, nil
	}
}

func merged(older, newer any) map[string]any {
	members := fromJSON[map[string]any](toJSON(older))
	maps.Copy(members, fromJSON[map[string]any](toJSON(newer)))
	return members
}

// vars are the values of a template's placeholders.
type vars map[string]string

func varsOf(s *State) vars {
	return vars{
		"text": s.Text, "n": strconv.Itoa(s.N), "flag": strconv.FormatBool(s.Flag), "total": strconv.Itoa(s.Total),
		"len_log": strconv.Itoa(len(s.Log)), "len_messages": strconv.Itoa(len(s.Messages)), "answer": "", "i": "0",
	}
}

func (v vars) fill(template string) string {
	if !strings.Contains(template, "{") {
		return template
	}
	var pairs []string
	for name, value := range v {
		pairs = append(pairs, "{"+name+"}", value)
	}
	return strings.NewReplacer(pairs...).Replace(template)
}

func (v vars) number(template string) int {
	n, err := strconv.Atoi(v.fill(template))
	if err != nil {
		panic(err)
	}
	return n
}

func (v vars) holds(condition []string) bool {
	if condition == nil {
		return true
	}
	switch left, right := condition[0], condition[2]; condition[1] {
	case "==":
		return v.fill(left) == v.fill(right)
	case "!=":
		return v.fill(left) != v.fill(right)
	case "<":
		return v.number(left) < v.number(right)
	default:
		return v.number(left) >= v.number(right)
	}
}

// expand fills in every string within a template.
func expand[T any](v vars, template T) T {
	var walk func(any) any
	walk = func(value any) any {
		switch value := value.(type) {
		case string:
			return v.fill(value)
		case []any:
			for i := range value {
				value[i] = walk(value[i])
			}
		case map[string]any:
			for key := range value {
				value[key] = walk(value[key])
			}
		}
		return value
	}
	return fromJSON[T](toJSON(walk(fromJSON[any](toJSON(template)))))
}

func (v vars) route(r Route) gyre.Route {
	route := gyre.Goto(nodeNames(r.To)...)
	for _, send := range r.Send {
		for i := range v.number(cmp.Or(send.Count, "1")) {
			each := maps.Clone(v)
			each["i"] = strconv.Itoa(i)
			route = append(route, gyre.Send(send.Node, expand(each, send.State).state())...)
		}
	}
	return route
}

func (u *Update) writes(s *State) gyre.Update {
	var updates gyre.Updates
	if u.Text != nil {
		updates = append(updates, gyre.Set(&s.Text, *u.Text))
	}
	if u.N != nil {
		updates = append(updates, gyre.Set(&s.N, *u.N))
	}
	if u.Flag != nil {
		updates = append(updates, gyre.Set(&s.Flag, *u.Flag))
	}
	if u.Log != nil {
		updates = append(updates, reduced(u, "log", &s.Log, *u.Log, gyre.Append(&s.Log, *u.Log...)))
	}
	if u.Total != nil {
		updates = append(updates, reduced(u, "total", &s.Total, *u.Total, gyre.Add(&s.Total, *u.Total)))
	}
	if u.Meta != nil {
		updates = append(updates, reduced(u, "meta", &s.Meta, *u.Meta, gyre.Add(&s.Meta, *u.Meta)))
	}
	if u.Recent != nil {
		updates = append(updates, reduced(u, "recent", &s.Recent, *u.Recent, gyre.Append(&s.Recent, *u.Recent...)))
	}
	if u.Messages != nil {
		messages := messagesIn(*u.Messages)
		updates = append(updates, reduced(u, "messages", &s.Messages, messages, gyre.Append(&s.Messages, messages...)))
	}
	return updates
}

func reduced[T any](u *Update, name string, field *T, value T, throughReducer gyre.Update) gyre.Update {
	if slices.Contains(u.Overwrite, name) {
		return gyre.Overwrite(field, value)
	}
	return throughReducer
}

func (v Values) state() State {
	return State{v.Text, v.N, v.Flag, v.Log, v.Total, v.Meta, v.Recent, messagesIn(v.Messages)}
}

func (s State) values() Values {
	return Values{s.Text, s.N, s.Flag, s.Log, s.Total, s.Meta, s.Recent, messagesOut(s.Messages)}
}

var roles = map[string]chat.Role{
	"user": chat.RoleUser, "assistant": chat.RoleAssistant, "system": chat.RoleSystem, "remove": chat.Remove("").Role,
}

func messagesIn(in []Message) (out chat.Messages) {
	for _, m := range in {
		if m.Role == "remove" && m.ID == "*" {
			out = append(out, chat.RemoveAll())
		} else {
			out = append(out, chat.Message{ID: m.ID, Role: roles[m.Role], Plain: m.Content})
		}
	}
	return out
}

func messagesOut(in chat.Messages) []Message {
	out := []Message{}
	for _, m := range in {
		message := Message{ID: m.ID, Content: m.Text()}
		for name, role := range roles {
			if role == m.Role {
				message.Role = name
			}
		}
		if m.ID == chat.RemoveAll().ID {
			message.ID = "*"
		}
		out = append(out, message)
	}
	return out
}
