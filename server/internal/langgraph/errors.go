package langgraph

import (
	"cmp"
	"errors"
	"strings"

	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/gate"
	"github.com/gyregraph/gyre/server/internal/runs"
)

// fieldNames gives the run service's fields the names that they have in this protocol.
var fieldNames = map[string]string{
	"AfterRun":           "on_run_completed",
	"Answers":            "command.resume",
	"Assistant":          "assistant_id",
	"BreakAfter":         "interrupt_after",
	"BreakBefore":        "interrupt_before",
	"Checkpoint":         "checkpoint_id",
	"Config.Concurrency": "config.max_concurrency",
	"Config.StepLimit":   "config.recursion_limit",
	"Goto":               "command.goto",
	"Graph":              "metadata.graph_id",
	"Input":              "input",
	"Metadata":           "metadata",
	"Name":               "name",
	"Node":               "as_node",
	"Role":               "role",
	"Schedule":           "schedule",
	"Thread":             "thread_id",
	"Timezone":           "timezone",
	"Update":             "command.update",
	"Value":              "value",
	"Values":             "values",
	"WhenBusy":           "multitask_strategy",
}

// remedies says in this protocol's words what a client can do about some faults.
var remedies = map[error]string{
	runs.ErrRejected: "wait for it, or choose another multitask_strategy",
	runs.ErrNoGraph:  "run one on it, or set graph_id in its metadata",
}

// unsupported refuses one of LangGraph's options by name.
func unsupported(field string) error { return fault.Invalid(field, "not supported by this server") }

// reword puts a fault in this protocol's words, and leaves other errors as they are.
func reword(err error) error {
	original, ok := errors.AsType[*fault.Error](err)
	if !ok {
		return err
	}
	reworded := *original
	reworded.Field = cmp.Or(fieldNames[original.Field], original.Field)
	if remedy, ok := remedies[original.Cause]; ok {
		reworded.Message += ": " + remedy
	}
	if batch, ok := errors.AsType[*runs.BatchError](err); ok {
		return fault.New(reworded.Kind, "run %d: %v", batch.Index, &reworded)
	}
	return &reworded
}

// explain returns what a client may know of an error, and logs the rest.
func (c *call) explain(err error) (status int, message string) {
	if c.client != nil {
		err = c.client.Conceal(err)
	}
	return c.Gate.Explain(c.ctx, reword(err), "route", c.r.Pattern, "path", c.r.URL.Path)
}

// problem is the body of an error. Clients differ in which member they show.
type problem struct {
	Detail  string `json:"detail"`
	Message string `json:"message"`
}

// fail answers with an error, or breaks off a response that has begun.
func (c *call) fail(err error) {
	status, message := c.explain(err)
	switch {
	case !c.started:
		c.refuse(status, message)
	case !errors.Is(err, gate.ErrGone):
		c.breakOff()
	}
}

func (c *call) refuse(status int, message string) {
	gate.Advise(c.w.Header(), status)
	message = strings.ToValidUTF8(message, "\uFFFD")
	_ = c.reply(status, problem{message, message}) // the client may be gone
}
