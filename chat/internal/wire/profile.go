package wire

import "github.com/gyregraph/gyre/chat"

// A Profile adds to what a user may say of a server the quirks that need no
// telling, since the table knows them or a refusal reveals them.
type Profile struct {
	chat.Profile

	MediaInResults      bool // a tool's result may hold media; otherwise they follow it as the user's
	SimpleArgumentNames bool // an argument's name has at most 64 letters, digits, dots, dashes and underscores
	MaxDescription      int  // the bytes that a tool's description is cut to; zero for no limit

	UserLast          bool // the model may not have had the last word
	ReplyAfterResults bool // the user may not speak right after a tool's result
	CallsAsText       bool // the model has no form for earlier calls and their results
	ShortCallIDs      bool // a call's ID is exactly nine letters and digits
	SignedCalls       bool // a call that has no signature needs a stand-in for one

	// HidesCutOff says that the server gives a good ending to a reply that reached
	// its MaxTokens. Its count of tokens is then checked against that.
	HidesCutOff bool

	// These concern OpenAI's two APIs.
	StreamOptions       bool // usage is asked for with stream_options
	MaxCompletionTokens bool // the limit has that name, and not max_tokens
	ReasoningWithTools  bool // otherwise a request with tools has the reasoning effort "none"
	EncryptedReasoning  bool // the server hands out reasoning to be sent back
	ReasoningContent    bool // every earlier reply must have that member
	ReasoningApart      bool // usage counts reasoning only in its total

	// These concern Anthropic's API.
	ThinkingBudget   bool // the model takes a budget for its thinking
	AdaptiveThinking bool // it can decide for itself
	BoundThinking    bool // a thinking block is valid only after what preceded it

	// ShowsOwnCalls says that Gemini's own tools go beside functions only if the
	// server is asked to put their calls in the reply.
	ShowsOwnCalls bool
}
