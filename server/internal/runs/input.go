package runs

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/engine"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/rawjson"
)

// filter passes a request's values through the graph's input filters, since the request is stored.
func (r *Request) filter(program *engine.Program) (err error) {
	r.Input, err = filterValues(program, r.Input)
	if err != nil {
		return err
	}
	r.Update, err = filterValues(program, r.Update)
	return err
}

// filterAnswers does the same for answers that are tied to their questions.
func (r *Request) filterAnswers(program *engine.Program, questions []gyre.Question) (err error) {
	for _, q := range questions {
		if rawjson.Absent(r.Answers[q.ID]) {
			continue
		}
		r.Answers[q.ID], err = program.FilterAnswer(q.Path, r.Answers[q.ID])
		if err != nil {
			return fmt.Errorf("filtering an answer: %w", err)
		}
		if r.Answer != nil {
			r.Answer = r.Answers[q.ID]
		}
	}
	return nil
}

func filterValues(program *engine.Program, values json.RawMessage) (json.RawMessage, error) {
	if rawjson.Absent(values) || !program.Schema().HasFilters() {
		return values, nil
	}
	members := rawjson.Members(values)
	if err := program.FilterJSON(members); err != nil {
		return nil, fmt.Errorf("filtering the input: %w", err)
	}
	return codec.Marshal(members)
}

// screenPost returns what the caller may post of some values that fit the thread's graph.
func (c *Client) screenPost(ctx context.Context, t *ledger.Thread, values json.RawMessage) (json.RawMessage, error) {
	if c.caller.MayEdit() {
		return values, nil
	}
	head, err := c.service.snapshot(ctx, t, "")
	if err != nil {
		return nil, err
	}
	program := c.service.catalog.Program(t.Graph)
	rules := inputRules{program: program, at: &head, onlyMessages: restsOnDecision(t, &head) || isHeld(program, &head)}
	return rules.apply("Values", values)
}

// inputRules say what a user may write to a thread at one checkpoint.
type inputRules struct {
	program      *engine.Program
	at           *Snapshot
	onlyMessages bool
}

// apply returns values that fit the graph without what is to be ignored. Its
// fault blames the named field of the request.
func (in inputRules) apply(blamed string, values json.RawMessage) (json.RawMessage, error) {
	if rawjson.Absent(values) || in.program.IsEntrypoint() {
		return values, nil
	}
	schema := in.program.Schema()
	members := rawjson.Members(values)
	for _, name := range slices.Sorted(maps.Keys(members)) {
		field := schema.Named(name)
		if field == nil || state.IsOverwrite(members[name]) {
			return nil, takesRole(blamed, fmt.Sprintf("overwriting %q", name))
		}
		allowed := schema.IsInput(field) && (holdsMessages(field) || !in.onlyMessages)
		if allowed && !holdsMessages(field) {
			continue
		}
		stored, err := in.stored(field.Name)
		if err != nil {
			return nil, err
		}
		switch {
		case allowed:
			members[name], err = in.ownMessages(blamed, field, members[name], stored)
			if err != nil {
				return nil, err
			}
		case isSentBack(members[name], stored):
			delete(members, name)
		case schema.IsInput(field):
			return nil, takesRole(blamed, fmt.Sprintf("writing %q while someone else's decision rests on it", name))
		default:
			return nil, takesRole(blamed, fmt.Sprintf("writing %q, which is none of the graph's input fields,", name))
		}
	}
	return codec.Marshal(members)
}

// stored returns a field's value at the checkpoint, or nil.
func (in inputRules) stored(field string) (json.RawMessage, error) {
	if in.at.State == nil {
		return nil, nil
	}
	values, err := in.at.State.Only([]string{field})
	return values[field], err
}

// isSentBack reports whether a client only repeats a stored value. Where there is none, it may send an empty one.
func isSentBack(sent, stored json.RawMessage) bool {
	return isEmpty(sent) && isEmpty(stored) || rawjson.Equal(sent, stored)
}

func isEmpty(value json.RawMessage) bool {
	return slices.Contains([]string{"", "null", "false", "0", `""`, "[]", "{}"}, gjson.GetBytes(value, "@ugly").Raw)
}

func holdsMessages(field *state.Field) bool {
	return field.IsList() && field.Type.Elem() == reflect.TypeFor[chat.Message]()
}

// ownMessages returns those of the messages sent that are the user's to write. A
// list without keys can't be told from its history, so it takes only a person's messages.
func (in inputRules) ownMessages(blamed string, field *state.Field, data, stored json.RawMessage) (json.RawMessage, error) {
	var sent chat.Messages
	if err := codec.Unmarshal(data, &sent); err != nil {
		return nil, fault.Invalid(blamed, "%v", err)
	}
	known := map[string]gjson.Result{}
	if field.IsKeyed() {
		for _, message := range gjson.ParseBytes(stored).ForEach {
			known[message.Get("id").Str] = message
		}
	}
	// A client's history may hold what the thread has since summarized or removed.
	history := 0
	for i := range sent {
		if known[sent[i].ID].Exists() {
			history = i
		}
	}

	own := chat.Messages{}
	open := in.callsForClient(stored)
	for i, m := range sent {
		earlier := decodeMessage(known[m.ID])
		switch {
		case m.Role == chat.RoleUser && (earlier == nil || earlier.Role == chat.RoleUser):
			if earlier == nil || !reflect.DeepEqual(earlier.Content(), m.Content()) {
				own = append(own, chat.Message{ID: m.ID, Role: m.Role, Name: m.Name, Plain: m.Plain, Blocks: m.Blocks, Extra: m.Extra})
			}
		case m.Role == chat.RoleTool:
			if call, isOpen := open[m.ToolCallID]; isOpen && earlier == nil {
				own = append(own, resultOf(call, &m))
				delete(open, call.ID)
			}
		case earlier != nil && earlier.Role == m.Role:
		case earlier == nil && m.Role != chat.RoleRemove && i < history:
		default:
			return nil, takesRole(blamed, fmt.Sprintf("writing or removing a message that is not the user's own, as number %d does,", i))
		}
	}
	return codec.Marshal(own)
}

// decodeMessage returns nil if there is no message.
func decodeMessage(stored gjson.Result) *chat.Message {
	if !stored.Exists() {
		return nil
	}
	m := new(chat.Message)
	_ = codec.Unmarshal([]byte(stored.Raw), m) // the state has just encoded it
	return m
}

// resultOf returns a client's result of a call, without the members that steer an agent.
func resultOf(call chat.ToolCall, sent *chat.Message) chat.Message {
	result := call.Result(sent.Plain)
	result.ID = sent.ID
	result.Blocks = sent.Blocks
	result.IsError = sent.IsError
	return result
}

// callsForClient returns, by id, the calls that the graph has left to the client:
// those of its last reply that have no result although the turn has ended. While
// a call of one of the graph's own tools is pending, so is a task.
func (in inputRules) callsForClient(stored json.RawMessage) map[string]chat.ToolCall {
	if len(in.at.Next) > 0 || in.at.Source != checkpoint.SourceLoop { // an edit may have ended the turn
		return nil
	}
	answered := map[string]bool{}
	for _, raw := range slices.Backward(gjson.ParseBytes(stored).Array()) {
		m := decodeMessage(raw)
		if m.Role == chat.RoleTool {
			answered[m.ToolCallID] = true
			continue
		}
		open := map[string]chat.ToolCall{}
		for _, call := range m.ToolCalls {
			if !answered[call.ID] && !m.Partial {
				open[call.ID] = call
			}
		}
		return open
	}
	return nil
}

// wroteReply reports whether every task of the step after a checkpoint wrote a model's reply, and no other message.
func wroteReply(at *Snapshot) bool {
	return !slices.ContainsFunc(at.Tasks, func(task gyre.TaskState) bool {
		writes, _ := task.Writes.MarshalJSON() // what can't be encoded is no reply
		kinds := gjson.GetBytes(writes, "messages.#.type").Array()
		isOther := func(kind gjson.Result) bool { return kind.Str != string(chat.RoleAssistant) }
		return len(kinds) == 0 || slices.ContainsFunc(kinds, isOther)
	})
}
