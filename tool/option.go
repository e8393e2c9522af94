package tool

import "time"

const defaultMaxText = 100_000 // roughly 25,000 tokens

// An Option adjusts a tool.
type Option func(*Tool)

// Timeout cancels a call's context after d. The call is waited for, so a tool
// has to heed its context. By default there is no timeout.
func Timeout(d time.Duration) Option { return func(t *Tool) { t.timeout = d } }

// MaxText cuts a result's text after n bytes and tells the model so. The
// default is 100,000. With n at zero or below nothing is cut.
func MaxText(n int) Option { return func(t *Tool) { t.maxText = n } }

// With returns a copy of the tool with more options.
func (t *Tool) With(options ...Option) *Tool {
	clone := *t
	for _, option := range options {
		option(&clone)
	}
	return &clone
}
