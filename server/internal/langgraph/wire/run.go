// Package wire holds the JSON shapes that both LangGraph's routes and its
// streams use, and converts between them and the run service's types.
package wire

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/server/internal/catalog"
	"github.com/gyregraph/gyre/server/internal/events"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/rawjson"
	"github.com/gyregraph/gyre/server/internal/runs"
)

// Words is a list of strings, of which a single one may be written bare.
type Words []string

// UnmarshalJSON accepts a string or a list of strings.
func (w *Words) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return codec.Unmarshal(data, (*[]string)(w))
	}
	*w = Words{""}
	return codec.Unmarshal(data, &(*w)[0])
}

// JSONSchema describes both forms.
func (Words) JSONSchema() *jsonschema.Schema {
	return &jsonschema.Schema{Types: []string{"string", "array"}, Items: &jsonschema.Schema{Type: "string"}}
}

// RunOptions is what a run and a cron can both be told.
type RunOptions struct {
	AssistantID       string          `json:"assistant_id"`
	Input             json.RawMessage `json:"input,omitzero"`
	Config            Config          `json:"config,omitzero"`
	Context           rawjson.Object  `json:"context,omitzero"`
	Metadata          rawjson.Object  `json:"metadata,omitzero"`
	InterruptBefore   Words           `json:"interrupt_before,omitzero"`
	InterruptAfter    Words           `json:"interrupt_after,omitzero"`
	MultitaskStrategy string          `json:"multitask_strategy,omitzero"`
	Webhook           string          `json:"webhook,omitzero"`
	Extra
}

// Extra holds the options that mean nothing to the run service, which keeps them with the run.
type Extra struct {
	StreamMode       Words  `json:"stream_mode,omitzero"`
	StreamSubgraphs  bool   `json:"stream_subgraphs,omitzero"`
	StreamResumable  bool   `json:"stream_resumable,omitzero"` // every stream is
	Durability       string `json:"durability,omitzero"`
	CheckpointDuring *bool  `json:"checkpoint_during,omitzero"`
}

// ExtraOf reads what was kept with a run. Another front end's run has the defaults.
func ExtraOf(kept rawjson.Object) Extra {
	var stored struct {
		Extra
		// A run's first event had these names in format 1.
		Modes     Words `json:"modes"`
		Subgraphs bool  `json:"subgraphs"`
	}
	if kept.Decode(&stored) != nil {
		return Extra{}
	}
	if stored.Modes != nil {
		return Extra{StreamMode: stored.Modes, StreamSubgraphs: stored.Subgraphs}
	}
	return stored.Extra
}

// Modes returns the stream modes, or the default one.
func (e Extra) Modes() Words {
	if len(e.StreamMode) == 0 {
		return Words{"values"}
	}
	return e.StreamMode
}

func (e Extra) check() error {
	if err := fault.OneOf("durability", e.Durability, "sync", "async"); err != nil {
		return err
	}
	if e.CheckpointDuring != nil && !*e.CheckpointDuring {
		return fault.Invalid("checkpoint_during", "false is not supported: every step is saved")
	}
	return CheckModes(e.StreamMode)
}

var streamModes = []string{
	"values", "updates", "messages", "messages-tuple", "custom", "tools", "tasks", "checkpoints", "debug", "lifecycle", "events",
}

// CheckModes checks a list of stream modes.
func CheckModes(modes []string) error {
	for _, mode := range modes {
		if err := fault.OneOf("stream_mode", mode, streamModes...); err != nil {
			return err
		}
	}
	return nil
}

func showsTasks(mode string) bool { return mode == "tasks" || mode == "debug" || mode == "events" }

// Request translates the options for the run service.
func (o *RunOptions) Request() (runs.Request, error) {
	if err := o.check(); err != nil {
		return runs.Request{}, err
	}
	extra, err := rawjson.ObjectOf(o.Extra)
	if err != nil {
		return runs.Request{}, err
	}
	request := runs.Request{
		Assistant:   o.AssistantID,
		Checkpoint:  o.Config.Configurable.Text("checkpoint_id"),
		Settings:    o.Context,
		Config:      o.Config.Parse(),
		Metadata:    o.Metadata,
		BreakBefore: o.InterruptBefore,
		BreakAfter:  o.InterruptAfter,
		WhenBusy:    runs.Strategy(o.MultitaskStrategy),
		Webhook:     o.Webhook,
		TaskEvents:  slices.ContainsFunc(o.StreamMode, showsTasks),
		Extra:       extra,
	}
	if !rawjson.Absent(o.Input) {
		request.Input = o.Input
	}
	return request, nil
}

// OptionsOf undoes [RunOptions.Request].
func OptionsOf(r *runs.Request) RunOptions {
	return RunOptions{
		AssistantID:       r.Assistant,
		Input:             r.Input,
		Config:            ConfigOf(r.Config),
		Context:           r.Settings,
		Metadata:          r.Metadata,
		InterruptBefore:   r.BreakBefore,
		InterruptAfter:    r.BreakAfter,
		MultitaskStrategy: string(r.WhenBusy),
		Webhook:           r.Webhook,
		Extra:             ExtraOf(r.Extra),
	}
}

// Config is LangGraph's RunnableConfig.
type Config struct {
	Configurable   rawjson.Object `json:"configurable,omitzero"`
	RecursionLimit int            `json:"recursion_limit,omitzero"`
	MaxConcurrency int            `json:"max_concurrency,omitzero"`
	Tags           []string       `json:"tags,omitzero"`
	Metadata       rawjson.Object `json:"metadata,omitzero"`
	RunName        string         `json:"run_name,omitzero"`
}

// Parse translates a config for the run service.
func (c Config) Parse() catalog.Config {
	return catalog.Config{
		Defaults:    c.Configurable,
		StepLimit:   c.RecursionLimit,
		Concurrency: c.MaxConcurrency,
		Tags:        c.Tags,
		Metadata:    c.Metadata,
		RunName:     c.RunName,
	}
}

// ConfigOf undoes [Config.Parse].
func ConfigOf(c catalog.Config) Config {
	return Config{
		Configurable:   c.Defaults,
		RecursionLimit: c.StepLimit,
		MaxConcurrency: c.Concurrency,
		Tags:           c.Tags,
		Metadata:       c.Metadata,
		RunName:        c.RunName,
	}
}

// A Failure is an error as clients see it.
type Failure struct {
	Error   string `json:"error"` // the name of its class
	Message string `json:"message"`
}

var errorClasses = map[events.FailureKind]string{
	events.StepLimit:    "GraphRecursionError",
	events.NoQuestion:   "UnknownInterruptError",
	events.BadUpdate:    "InvalidUpdateError",
	events.Withdrawn:    "RunWithdrawnError",
	events.Incompatible: "IncompatibleGraphError",
}

// FailureOf gives a failure the name that it has in LangGraph.
func FailureOf(f *events.Failure) Failure {
	return Failure{Error: cmp.Or(errorClasses[f.Kind], "Error"), Message: f.Message}
}
