package chat

import (
	"context"
	"encoding/json"
	"iter"
)

// A Model streams replies. Call it through [Generate].
//
// An implementation changes nothing in req, whose messages are repaired. It
// stops when ctx ends or the loop is left, and yields nothing after an error.
// It may also implement [Describer].
type Model interface {
	Stream(ctx context.Context, req Request) iter.Seq2[Chunk, error]
}

// A Describer is a model that can say what it is.
type Describer interface {
	Describe() Info
}

// Info describes a model.
type Info struct {
	Provider string
	Model    string
	Address  string // the server's host and port

	Schemas          bool // it honours Request.Schema
	SchemasWithTools bool // and can call tools in such a request
}

// Holds reports whether the model can hold its reply to req to a schema.
func (i Info) Holds(req Request) bool {
	return i.Schemas && (len(req.Tools) == 0 || i.SchemasWithTools)
}

// Describe returns what model says of itself, if anything.
func Describe(model Model) Info {
	if d, ok := model.(Describer); ok {
		return d.Describe()
	}
	return Info{}
}

// A Request asks for one reply. Zero values leave the choice to the provider.
type Request struct {
	System     string // instructions that precede Messages
	Messages   Messages
	Tools      []ToolSpec
	ToolChoice ToolChoice

	// Schema is a JSON Schema for the reply's text. [Extract] sets it. An
	// adapter without a schema mode puts it in the system prompt.
	Schema json.RawMessage

	MaxTokens   int // counts reasoning too
	Temperature *float64

	// Options say what only some providers understand.
	Options []Options

	// Quiet keeps the reply out of the run's token events.
	Quiet bool
}

// Options add to one request in its provider's own terms, as a user's cache
// key does.
type Options struct {
	// Provider, if set, keeps the options from any model with another
	// [Info.Provider], such as a fallback.
	Provider string

	Extra   map[string]any // merged into the JSON of the request, after the Extra of the adapter's Config
	Headers map[string]string
}

// A ToolSpec tells a model about a tool. Any name will do: one that a provider
// would refuse is changed on the way out and restored in the reply.
type ToolSpec struct {
	Name        string
	Description string
	Schema      json.RawMessage // a JSON Schema for the object of arguments
}

// A ToolChoice is one of the constants, or the name of the tool to call.
type ToolChoice string

// The choices that name no tool.
const (
	ToolsAuto     ToolChoice = ""
	ToolsNone     ToolChoice = "<none>"
	ToolsRequired ToolChoice = "<required>"
)

// A Chunk is a piece of a reply, as a [Model] yields it.
type Chunk struct {
	// Index tells a reply's blocks and calls apart. Any numbers will do: pieces
	// of one kind with one Index are joined.
	Index int

	Text      string
	Reasoning string

	// Call is a fragment of a tool call. Its Args are appended; of the other
	// fields the first non-empty value counts.
	Call *ToolCall

	// Block gives a block its Opaque data, or is a whole block of a type other
	// than text and reasoning.
	Block *Block

	// Citation names a source of the text with this Index.
	Citation *Citation

	// Response replaces any earlier one.
	Response *Response
}
