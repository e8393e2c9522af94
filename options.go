package gyre

import (
	"encoding/json"
	"reflect"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/engine"
	"github.com/gyregraph/gyre/internal/state"
)

// A CompileOption configures a graph or an entrypoint.
type CompileOption interface{ configureGraph(*engine.Config) }

// A RunOption configures one call of Invoke or Stream.
type RunOption interface{ configureRun(*runConfig) }

// An Option is for a graph or for one run, where it replaces the graph's.
type Option interface {
	CompileOption
	RunOption
}

// A runConfig holds the options of one call.
type runConfig struct {
	engine.RunConfig
	modes Mode
}

type (
	compileOption func(*engine.Config)
	runOption     func(*runConfig)
	controlOption func(*engine.Controls)
)

func (o compileOption) configureGraph(c *engine.Config) { o(c) }
func (o runOption) configureRun(c *runConfig)           { o(c) }
func (o controlOption) configureGraph(c *engine.Config) { o(&c.Controls) }
func (o controlOption) configureRun(c *runConfig)       { o(&c.Controls) }

// noOptions is shared by all calls without options, so nothing may change it.
var noOptions runConfig

func configureRun(options []RunOption) *runConfig {
	if len(options) == 0 {
		return &noOptions
	}
	config := new(runConfig)
	for _, option := range options {
		option.configureRun(config)
	}
	return config
}

// WithName names the graph for servers, the command line and traces.
func WithName(name string) CompileOption {
	return compileOption(func(c *engine.Config) { c.Name = name })
}

// WithSaver gives the graph threads, kept in saver. A subgraph needs none of
// its own.
func WithSaver(saver checkpoint.Saver) CompileOption {
	return compileOption(func(c *engine.Config) { c.Saver = saver })
}

// Defaults fills in each fresh state before the input is written.
func Defaults[S any](fill func(*S)) CompileOption {
	return schemaOption[S]("Defaults", func(schema *state.Schema) error {
		schema.AddDefaults(func(s state.Ptr) { fill(state.As[S](s)) })
		return nil
	})
}

// Reducer combines the writes to the field whose address field returns.
// The reduce function gets copies, which it may change.
func Reducer[S, T any](field func(*S) *T, reduce func(value, write T) (T, error)) CompileOption {
	return schemaOption[S]("Reducer", func(schema *state.Schema) error {
		pick := func(s state.Ptr) state.Ptr { return state.Of(field(state.As[S](s))) }
		return schema.SetReducer(pick, reflect.TypeFor[T](), func(value, write state.Ptr) (err error) {
			*state.As[T](value), err = reduce(*state.As[T](value), *state.As[T](write))
			return err
		})
	})
}

func schemaOption[S any](name string, apply func(*state.Schema) error) CompileOption {
	return compileOption(func(c *engine.Config) {
		c.Schema = append(c.Schema, func(schema *state.Schema) error {
			if err := engine.CheckType(name, reflect.TypeFor[S](), schema.Type); err != nil {
				return err
			}
			return apply(schema)
		})
	})
}

// Upgrade declares the version of the state, which is 0 without this option.
// When a thread was stored at a lower version, upgrade changes its values, the
// JSON of each field, in place. What is stored of the past stays as it was.
func Upgrade(version int, upgrade func(from int, values map[string]json.RawMessage) error) CompileOption {
	return compileOption(func(c *engine.Config) {
		c.Version = version
		c.Upgrade = upgrade
	})
}

// Retired declares the JSON names of fields that the state no longer has. Without
// it, a thread in mid-turn is refused if it may be that one of them was renamed,
// or if its unfinished step has written to one.
func Retired(fields ...string) CompileOption {
	return compileOption(func(c *engine.Config) { c.Retired = append(c.Retired, fields...) })
}

// DefaultStepLimit is the step limit of a graph that sets none.
const DefaultStepLimit = engine.DefaultStepLimit

// StepLimit fails a run with [ErrStepLimit] once it has completed n steps, so
// as in LangGraph a run of n steps needs a limit of n+1. Each subgraph counts
// for itself, and a run's own limit holds for them all.
func StepLimit(n int) Option {
	return controlOption(func(c *engine.Controls) { c.StepLimit = positive(n) })
}

// Concurrency lets at most n nodes and tasks of a run work at once, those of
// its subgraphs included. By default there is no limit.
func Concurrency(n int) Option {
	return controlOption(func(c *engine.Controls) { c.Concurrency = positive(n) })
}

// positive keeps a limit of zero, which is a mistake, apart from no limit.
func positive(n int) int {
	if n <= 0 {
		return -1
	}
	return n
}

// BreakBefore pauses a thread before each step in which one of the nodes would run.
func BreakBefore(nodes ...string) Option {
	return controlOption(func(c *engine.Controls) { c.BreakBefore = append([]string{}, nodes...) })
}

// BreakAfter pauses a thread after each step in which one of the nodes ran.
func BreakAfter(nodes ...string) Option {
	return controlOption(func(c *engine.Controls) { c.BreakAfter = append([]string{}, nodes...) })
}

// Input adds the writes of an update. To [Graph.Invoke] it adds input that a
// struct cannot express, such as a zero that replaces a default. When a thread
// is continued, it is applied before the unfinished tasks run.
func Input[S any](update func(*S) Update) RunOption {
	return runOption(func(c *runConfig) { c.Updates = append(c.Updates, inputBody(update)) })
}

// AlsoRun adds nodes to the step with which a thread is continued.
func AlsoRun(nodes ...string) RunOption {
	return runOption(func(c *runConfig) { c.AlsoRun = append(c.AlsoRun, nodes...) })
}

// Only makes a new run take one step, with these destinations in place of the
// graph's entries. Package gyretest uses it to run a node alone.
func Only(destinations Route) RunOption {
	return runOption(func(c *runConfig) { c.Only = append(Route{}, destinations...) })
}

// RunID marks what a run stores, and makes the call safe to repeat: if the last
// run with an id in the thread's present turn had this one, the run goes on where
// it stopped, and the input and answers are not read. So an id names one call.
func RunID(id string) RunOption {
	return runOption(func(c *runConfig) { c.RunID = id })
}

// WaitIfBusy waits for a thread instead of returning [ErrBusy]. Calls on one
// graph take their turns in the order in which they came.
func WaitIfBusy() RunOption {
	return runOption(func(c *runConfig) { c.Wait = true })
}

// DrainOn stops a run with [ErrDrained] after its current step, once signal is
// closed. A thread can be continued.
func DrainOn(signal <-chan struct{}) RunOption {
	return runOption(func(c *runConfig) { c.Drain = signal })
}
