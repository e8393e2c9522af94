package chat

// A Delta is the event for the next piece of a reply's text.
type Delta struct {
	MessageID string
	// Index counts the reply's blocks and calls from 0, in order of appearance.
	Index int
	Text  string
}

// A ReasoningDelta is the event for the next piece of a reply's reasoning.
type ReasoningDelta Delta

// A CallDelta is the event for the next piece of a tool call.
type CallDelta struct {
	MessageID string
	Index     int // as in [Delta]
	// Call has more of the Args. A call's first event has its ID and Name, and no other does.
	Call ToolCall
}

// A CitationDelta is the event for a source of a reply's text.
type CitationDelta struct {
	MessageID string
	Index     int // that of the text's [Delta] events
	Citation  Citation
}
