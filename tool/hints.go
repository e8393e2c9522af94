package tool

// Hints say what a tool's calls do, as far as its maker tells. They change
// nothing by themselves: a program reads them to choose what needs approval.
type Hints struct {
	ReadOnly    bool // it changes nothing
	Destructive bool // it may delete or overwrite something
}

// WithHints sets what [Tool.Hints] returns.
func WithHints(hints Hints) Option { return func(t *Tool) { t.hints = hints } }

// Hints returns what is known of the tool's effects.
func (t *Tool) Hints() Hints { return t.hints }
