package wire

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/gyregraph/gyre/chat"
)

// A relay is one tool that stands for all those past a server's limit. They are
// described in the instructions, and the model names the one that it wants.
// Only the server sees the relay: a reply and a thread hold the real calls.
type relay struct {
	name  string          // empty if the request needs none
	tools map[string]bool // by the names that are sent
}

// The arguments are a string, since some servers take no object of unknown shape.
const relaySchema = `{"type":"object","properties":{` +
	`"name":{"type":"string","description":"The name of the tool."},` +
	`"arguments":{"type":"string","description":"Its arguments, as a JSON object."}},` +
	`"required":["name","arguments"]}`

type relayArgs struct {
	Name      string `json:"name"`
	Arguments Raw    `json:"arguments"`
}

// relayExcess puts the last of the tools behind a relay, if there are too many.
// Those that the request asks for by name stay as they are.
func (v *Conversation) relayExcess() {
	limit := v.terms.MaxTools
	if limit <= 0 || len(v.Tools) <= limit {
		return
	}
	v.relay = relay{name: "call_tool", tools: map[string]bool{}}
	for v.names[v.relay.name] != "" {
		v.relay.name += "_"
	}
	for i := len(v.Tools) - 1; i >= 0 && len(v.Tools)-len(v.relay.tools) >= limit; i-- {
		name := v.Tools[i].Name
		if own := v.names[name]; own != chat.AnswerTool && own != string(v.ToolChoice) {
			v.relay.tools[name] = true
		}
	}

	var declared []chat.ToolSpec
	var catalog strings.Builder
	fmt.Fprintf(&catalog, "You also have the tools below. Call them through %s.", v.relay.name)
	for _, tool := range v.Tools {
		if v.relay.tools[tool.Name] {
			// As JSON, a description can't pass for more of the instructions.
			catalog.WriteString("\n" + Pack(Object{"name": tool.Name, "description": tool.Description, "arguments": Raw(tool.Schema)}))
		} else {
			declared = append(declared, tool)
		}
	}
	v.instruct(catalog.String())
	v.Tools = append(declared, chat.ToolSpec{
		Name:        v.relay.name,
		Description: "Calls one of the further tools that the instructions list.",
		Schema:      []byte(relaySchema),
	})
}

// wrap rewrites an earlier call as the model would have to make it now.
func (r relay) wrap(call *chat.ToolCall) {
	if r.tools[call.Name] {
		call.Args = Pack(relayArgs{Name: call.Name, Arguments: Raw(Pack(call.Args))})
		call.Name = r.name
	}
}

// unwrap returns the call that the relay was asked to make. One that names no
// tool stays a call of the relay, which the caller answers as an unknown tool.
func (r relay) unwrap(args string) chat.ToolCall {
	var in relayArgs
	if Decode([]byte(args), &in) != nil || in.Name == "" {
		return chat.ToolCall{Name: r.name, Args: args}
	}
	call := chat.ToolCall{Name: in.Name, Args: string(in.Arguments)}
	if in.Arguments.Kind() == '"' {
		call.Args = Unpack[string](call.Args)
	}
	call.Args = cmp.Or(call.Args, "{}")
	return call
}
