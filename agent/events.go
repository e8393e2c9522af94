package agent

import "github.com/gyregraph/gyre/chat"

// ToolStart is the tool event sent when a tool begins to run, so after any
// approval and with any edited arguments. A call that is refused has one just
// before its [ToolEnd], and a call that paused has another when it is resumed.
type ToolStart struct {
	Call chat.ToolCall
}

// ToolProgress is the tool event for what a tool passed to [tool.Progress].
type ToolProgress struct {
	Call  chat.ToolCall
	Value any
}

// ToolEnd is the tool event sent when a call is over. A pause sends none.
type ToolEnd struct {
	Call   chat.ToolCall
	Result chat.Message // what the model will read; zero if Err stops the run
	Err    error        // nil exactly if the call succeeded
}

// ToolOp is a tool call as it is reported, by pointer, to a run's observer.
type ToolOp struct {
	Call        chat.ToolCall
	Description string       // of the tool
	Result      chat.Message // set just before the observer's end function is called
}
