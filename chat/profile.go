package chat

import "regexp"

// A Profile says what a server and its model take. The adapters look it up by
// provider and model name, and fit each request to it. For a server that they
// don't know, change it with the Profile function of the adapter's Config.
//
// A profile that promises too much costs time and no more: a request that is
// refused is repeated without what the server would not take.
type Profile struct {
	// Media lists the types of attachment that the model reads, such as
	// "image/png" or "audio/*". A file of text is always sent as text.
	Media     []string
	ImageURLs bool // the server fetches an image that is given by its address
	FileURLs  bool // and a file

	// An image past the first two limits is scaled down, and the oldest ones past
	// the third are left out. Zero means no limit.
	MaxImageBytes int // in base64
	MaxImageSide  int // in pixels
	MaxImages     int

	// MaxTools is how many tools a request may declare, or zero for any number.
	// The rest are described in the instructions, and can be called all the same.
	MaxTools    int
	ToolSchemas SchemaForm
	ForcedTools bool // the model can be made to call a tool; otherwise it is asked to
	NamedTool   bool // it can be told which; otherwise it is offered only that one

	SchemaMode          bool // the server can hold a reply to [Request.Schema]
	SchemaModeWithTools bool // also in a request that has tools
	Temperature         bool // the model takes [Request.Temperature]

	LateSystem bool // a system message may follow others; otherwise it is sent as the user's
	Alternate  bool // the user speaks first, and neither side speaks twice in a row

	// Truncates says that the server drops what overflows its context without
	// saying so. Its count of tokens is then checked against what was sent.
	Truncates bool

	// OnCloud says that Claude or Gemini is served by Bedrock or Vertex, whose
	// APIs differ a little from the makers' own. The clouds' packages set it.
	OnCloud bool

	// Endings maps each reason for stopping, in lower case, to nil for a whole reply
	// or else to a kind of failure such as [ErrCutOff]. Any other reason is an error.
	Endings map[string]error

	// Errors gives a failure its kind. The first rule that matches counts.
	Errors []ErrorRule

	EmbedBatch  int // how many texts one request may embed
	EmbedTokens int // how many tokens of a text an embedder reads, or zero if it refuses a longer one
}

// A SchemaForm says how much of JSON Schema a server takes for a tool's
// arguments. A tool checks its arguments against its own schema in any case.
type SchemaForm int

// The forms, from the richest to the poorest. What a form has no keyword for
// is told to the model in a description.
const (
	SchemasFull    SchemaForm = iota // draft 2020-12, with a plain object at the top
	SchemasPlain                     // one type for each value, no references, few constraints
	SchemasInWords                   // the arguments' names and types
)

// An ErrorRule recognises a failure by its HTTP status, its words, or both.
type ErrorRule struct {
	Kind   error          // one of this package's Err values, or nil for a fault in the request
	Status int            // zero for any
	Words  *regexp.Regexp // sought in the error's code and message; nil for any
}
