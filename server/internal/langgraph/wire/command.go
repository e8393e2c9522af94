package wire

import (
	"encoding/json"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/rawjson"
	"github.com/gyregraph/gyre/server/internal/runs"
)

// A Command continues a thread.
type Command struct {
	Resume json.RawMessage `json:"resume,omitzero"`
	Update json.RawMessage `json:"update,omitzero"`
	Goto   json.RawMessage `json:"goto,omitzero"`
	Name   string          `json:"lg_name,omitzero"` // RemoteGraph sends its class name
}

// AddTo translates the command into a request.
func (c *Command) AddTo(r *runs.Request) error {
	// useStream sends an empty input along with a command.
	input := rawjson.Members(r.Input)
	if input != nil && len(input) == 0 {
		r.Input = nil
	}
	// Front ends send their copy of the state along with a resume, which is sorted out later.
	resent := c.resumes() && (input["messages"] != nil || input["tools"] != nil)
	if r.Input != nil && !resent {
		return fault.Invalid("input", "can't be given with a command: use command.update")
	}
	if !rawjson.Absent(c.Goto) && codec.Unmarshal(c.Goto, (*Words)(&r.Goto)) != nil {
		return fault.Invalid("command.goto", "must name nodes: sends are not supported by this server")
	}
	r.Update = fromPairs(c.Update)
	if !c.resumes() {
		return nil
	}
	if answers := rawjson.Members(c.Resume); isByInterrupt(answers) {
		r.Answers = answers
	} else {
		r.Answer = c.Resume
	}
	return nil
}

// CommandOf undoes [Command.AddTo]. It returns nil for a request that needs no command.
func CommandOf(r *runs.Request) (*Command, error) {
	c := &Command{Resume: r.Answer, Update: r.Update}
	var err error
	if r.Answer == nil && len(r.Answers) > 0 {
		c.Resume, err = codec.Marshal(r.Answers)
		if err != nil {
			return nil, err
		}
	}
	if r.Goto != nil {
		c.Goto, err = codec.Marshal(r.Goto)
		if err != nil {
			return nil, err
		}
	}
	if c.Resume == nil && c.Update == nil && c.Goto == nil {
		return nil, nil //nolint:nilnil // as documented
	}
	return c, nil
}

// resumes reports whether the command carries an answer. Null is one only if
// the command says nothing else.
func (c *Command) resumes() bool {
	return !rawjson.Absent(c.Resume) || len(c.Resume) > 0 && rawjson.Absent(c.Update) && rawjson.Absent(c.Goto)
}

// isByInterrupt tells answers by the ids of their questions from one answer that is an object.
func isByInterrupt(answers rawjson.Object) bool {
	for id := range answers {
		if !IsInterruptID(id) {
			return false
		}
	}
	return len(answers) > 0
}

// fromPairs makes an object of an update that is written as [[field, value], ...].
// Anything else, such as pairs that name a field twice, is left for the graph to refuse.
func fromPairs(update json.RawMessage) json.RawMessage {
	var pairs [][]json.RawMessage
	if codec.Unmarshal(update, &pairs) != nil || pairs == nil {
		return update
	}
	object := rawjson.Object{}
	for _, pair := range pairs {
		var field string
		if len(pair) != 2 || codec.Unmarshal(pair[0], &field) != nil || object[field] != nil {
			return update
		}
		object[field] = pair[1]
	}
	update, _ = codec.Marshal(object) // its members were just decoded
	return update
}
