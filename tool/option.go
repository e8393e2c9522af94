package tool

import "time"

const defaultMaxText = 100_000 // roughly 25,000 tokens

// An Option adjusts a tool.
type Option func(*Tool)

// Timeout cancels a call's context after d. The call is waited for, so a tool
// has to heed its context. By default there is no timeout.
func Timeout(d time.Duration) Option { return func(t *Tool) { t.timeout = d } }

// MaxText cuts a result's text after n bytes and tells the model so. The
// default is 100,000. With n at zero or below nothing is cut. An agent keeps
// the whole text, and lets its model page through it and search it.
func MaxText(n int) Option { return func(t *Tool) { t.maxText = n } }

// MaxText returns the tool's limit on the bytes of a result's text.
func (t *Tool) MaxText() int { return t.maxText }

// Ordered is for a tool whose effects depend on their order, such as one that
// writes files. An agent runs such a call alone: after the calls that the model
// made before it, and before those that it made later, which a pause holds back.
// Each of them sees what the calls before it wrote to the state.
func Ordered() Option { return func(t *Tool) { t.ordered = true } }

// Ordered reports whether the tool has the option [Ordered].
func (t *Tool) Ordered() bool { return t.ordered }

// With returns a copy of the tool with more options.
func (t *Tool) With(options ...Option) *Tool {
	clone := *t
	for _, option := range options {
		option(&clone)
	}
	return &clone
}
