package wire

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/gyregraph/gyre/internal/ledger"
)

// RunOptions is what a run and a cron can both be told.
type RunOptions struct {
	AssistantID       string          `json:"assistant_id"`
	Input             json.RawMessage `json:"input,omitzero"`
	Config            Config          `json:"config,omitzero"`
	Context           Object          `json:"context,omitzero"`
	Metadata          Object          `json:"metadata,omitzero"`
	InterruptBefore   Words           `json:"interrupt_before,omitzero"`
	InterruptAfter    Words           `json:"interrupt_after,omitzero"`
	MultitaskStrategy string          `json:"multitask_strategy,omitzero"`
	StreamMode        Words           `json:"stream_mode,omitzero"`
	StreamSubgraphs   bool            `json:"stream_subgraphs,omitzero"`
	StreamResumable   bool            `json:"stream_resumable,omitzero"` // every stream is
	Webhook           string          `json:"webhook,omitzero"`
	Durability        string          `json:"durability,omitzero"`
	CheckpointDuring  *bool           `json:"checkpoint_during,omitzero"`
}

// The multitask strategies, beside [ledger.Interrupt] and [ledger.Rollback].
const (
	Enqueue = "enqueue"
	Reject  = "reject"
)

// Check finds the mistakes that show without knowing the graph.
func (o *RunOptions) Check() error {
	var unsaved error
	if o.CheckpointDuring != nil && !*o.CheckpointDuring {
		unsaved = Invalid("checkpoint_during", "false is not supported: every step is saved")
	}
	return cmp.Or(
		OneOf("multitask_strategy", o.MultitaskStrategy, Enqueue, Reject, string(ledger.Interrupt), string(ledger.Rollback)),
		OneOf("durability", o.Durability, "sync", "async"),
		CheckModes(o.StreamMode),
		o.Config.Check(),
		unsaved,
	)
}

// CheckModes checks a list of stream modes.
func CheckModes(modes []string) error {
	for _, mode := range modes {
		if err := OneOf("stream_mode", mode,
			"values", "updates", "messages", "messages-tuple", "custom", "tools", "tasks", "checkpoints", "debug", "lifecycle", "events"); err != nil {
			return err
		}
	}
	return nil
}

// Config is LangGraph's RunnableConfig.
type Config struct {
	Configurable   Object   `json:"configurable,omitzero"`
	RecursionLimit int      `json:"recursion_limit,omitzero"`
	MaxConcurrency int      `json:"max_concurrency,omitzero"`
	Tags           []string `json:"tags,omitzero"`
	Metadata       Object   `json:"metadata,omitzero"`
	RunName        string   `json:"run_name,omitzero"`
}

// Check refuses negative limits.
func (c Config) Check() error {
	if c.RecursionLimit < 0 {
		return Invalid("config.recursion_limit", "must be positive")
	}
	if c.MaxConcurrency < 0 {
		return Invalid("config.max_concurrency", "must be positive")
	}
	return nil
}

// Over fills in what c leaves open from an assistant's config.
func (c Config) Over(base Config) Config {
	if base.Configurable != nil {
		c.Configurable = Merge(base.Configurable, c.Configurable)
	}
	if base.Metadata != nil {
		c.Metadata = Merge(base.Metadata, c.Metadata)
	}
	c.RecursionLimit = cmp.Or(c.RecursionLimit, base.RecursionLimit)
	c.MaxConcurrency = cmp.Or(c.MaxConcurrency, base.MaxConcurrency)
	c.Tags = slices.Concat(base.Tags, c.Tags)
	c.RunName = cmp.Or(c.RunName, base.RunName)
	return c
}

// A Command continues a thread.
type Command struct {
	Resume json.RawMessage `json:"resume,omitzero"`
	Update json.RawMessage `json:"update,omitzero"`
	Goto   json.RawMessage `json:"goto,omitzero"`
	Name   string          `json:"lg_name,omitzero"` // RemoteGraph sends its class name
}

// Resumes reports whether the command carries an answer. Null is one only if
// the command says nothing else.
func (c *Command) Resumes() bool {
	return !Absent(c.Resume) || len(c.Resume) > 0 && Absent(c.Update) && Absent(c.Goto)
}

// An Outcome says how a run ended.
type Outcome struct {
	Status     ledger.RunStatus `json:"status"`
	Checkpoint string           `json:"checkpoint,omitzero"` // where it left the thread
	Paused     bool             `json:"paused,omitzero"`
	Interrupts []Interrupt      `json:"interrupts,omitzero"`
	Failure    *Failure         `json:"failure,omitzero"`
	Reason     string           `json:"reason,omitzero"` // given for cancelling it
}

// A Failure is an error as clients see it.
type Failure struct {
	Error   string `json:"error"` // the name of its kind
	Message string `json:"message"`
}
