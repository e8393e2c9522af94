package otelgyre

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/traceparent"
)

// Attributes for what the conventions have no name for.
const (
	keyRunID   = attribute.Key("gyre.run.id")
	keyNode    = attribute.Key("gyre.node")
	keyPath    = attribute.Key("gyre.path")
	keyTaskID  = attribute.Key("gyre.task.id")
	keyStep    = attribute.Key("gyre.step")
	keyAttempt = attribute.Key("gyre.attempt")
	keyOutcome = attribute.Key("gyre.outcome")
	keyState   = attribute.Key("gyre.run.state")
)

// runKey leads from a context to the [gyre.RunOp] that it is within.
type runKey struct{}

func runOf(ctx context.Context) gyre.RunOp {
	run, _ := ctx.Value(runKey{}).(gyre.RunOp)
	return run
}

func (o *observer) run(ctx context.Context, op gyre.RunOp) (context.Context, func(error)) {
	ctx = joinRequestsTrace(ctx)
	graph := semconv.GenAIWorkflowName(op.Graph)
	ctx, span := o.start(context.WithValue(ctx, runKey{}, op), "invoke_workflow "+op.Graph, trace.SpanKindInternal,
		semconv.GenAIOperationNameInvokeWorkflow, graph, keyRunID.String(op.RunID))
	ctx, stage := withStage(ctx)
	o.activeRuns.Add(ctx, 1, metric.WithAttributes(graph))
	return ctx, func(err error) {
		stage.end(ctx, err)
		o.activeRuns.Add(ctx, -1, metric.WithAttributes(graph))
		o.runs.Add(ctx, 1, metric.WithAttributes(graph, outcomeOf(err).attribute()))
		span.end(ctx, err, o.runDuration, graph)
	}
}

// joinRequestsTrace goes on with the trace of the request for which a server
// executes a run, unless the context is within a span already.
func joinRequestsTrace(ctx context.Context) context.Context {
	headers := traceparent.FromContext(ctx)
	if headers.Parent == "" || trace.SpanContextFromContext(ctx).IsValid() {
		return ctx
	}
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": headers.Parent, "tracestate": headers.State})
}

func (o *observer) task(ctx context.Context, op gyre.TaskOp) (context.Context, func(error)) {
	hop := op.Path[len(op.Path)-1]
	// A task may bear a name that a model made up, so only nodes have a metric.
	kind := "task "
	var duration metric.Float64Histogram
	if hop.Kind == gyre.NodeHop {
		kind = "node "
		duration = o.nodeDuration
	}
	ctx, span := o.start(o.withinAgent(ctx, op.Group), kind+hop.Name, trace.SpanKindInternal,
		keyPath.String(op.Path.String()), keyTaskID.String(hop.ID), keyStep.Int(hop.Step), keyAttempt.Int(op.Attempt))
	ctx, stage := withStage(ctx)
	return ctx, func(err error) {
		stage.end(ctx, err)
		span.end(ctx, err, duration, semconv.GenAIWorkflowName(runOf(ctx).Graph), keyNode.String(hop.Name))
	}
}
