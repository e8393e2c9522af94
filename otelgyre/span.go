package otelgyre

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/tool"
)

// A span is an operation under way.
type span struct {
	trace.Span
	began   time.Time
	content bool // text is wanted, and this span is kept
}

func (o *observer) start(ctx context.Context, name string, kind trace.SpanKind, attrs ...attribute.KeyValue) (context.Context, span) {
	attrs = append(attrs, semconv.GenAIConversationID(runOf(ctx).Thread))
	ctx, s := o.tracer.Start(ctx, name, trace.WithSpanKind(kind), trace.WithAttributes(known(attrs)...))
	return ctx, span{s, time.Now(), o.content && s.IsRecording()}
}

// end ends the span, and records its duration under labels if there is a histogram.
func (s span) end(ctx context.Context, err error, duration metric.Float64Histogram, labels ...attribute.KeyValue) {
	defer s.End()
	outcome := outcomeOf(err)
	s.SetAttributes(outcome.attribute())
	if outcome == failed || outcome == cancelled {
		kind := errorType(err)
		labels = append(labels, semconv.ErrorTypeKey.String(kind))
		s.SetAttributes(semconv.ErrorTypeKey.String(kind))
		if s.content {
			kind = validText(err.Error())
		}
		s.SetStatus(codes.Error, kind)
	}
	if duration != nil {
		duration.Record(ctx, time.Since(s.began).Seconds(), metric.WithAttributes(known(labels)...))
	}
}

// known drops the attributes whose text is empty.
func known(attrs []attribute.KeyValue) []attribute.KeyValue {
	return slices.DeleteFunc(attrs, func(kv attribute.KeyValue) bool {
		return kv.Value.Type() == attribute.STRING && kv.Value.AsString() == ""
	})
}

type outcome string

const (
	done      outcome = "done"
	paused    outcome = "paused"
	drained   outcome = "drained"
	cancelled outcome = "cancelled"
	failed    outcome = "failed"
)

func (o outcome) attribute() attribute.KeyValue { return keyOutcome.String(string(o)) }

func outcomeOf(err error) outcome {
	_, waits := errors.AsType[*gyre.Paused](err)
	switch {
	case err == nil:
		return done
	case waits, gyre.IsPause(err):
		return paused
	case errors.Is(err, gyre.ErrDrained):
		return drained
	case errors.Is(err, context.Canceled):
		return cancelled
	}
	return failed
}

var errorTypes = []struct {
	err  error
	name string
}{
	{context.Canceled, "cancelled"},
	{context.DeadlineExceeded, "timeout"},
	{gyre.ErrStepLimit, "step_limit"},
	{gyre.ErrBusy, "busy"},
	{gyre.ErrInput, "input"},
	{gyre.ErrConflict, "conflict"},
	{gyre.ErrRoute, "route"},
	{agent.ErrModelCalls, "model_call_limit"},
	{tool.ErrArguments, "arguments"},
	{chat.ErrKey, "key"},
	{chat.ErrRateLimit, "rate_limit"},
	{chat.ErrQuota, "quota"},
	{chat.ErrContextLength, "context_length"},
	{chat.ErrUnavailable, "unavailable"},
	{chat.ErrStalled, "stalled"},
	{chat.ErrCutOff, "cut_off"},
	{chat.ErrRefusal, "refusal"},
	{chat.ErrFormat, "format"},
}

// errorType names a kind of failure from a small set, as metrics need.
func errorType(err error) string {
	if _, ok := errors.AsType[*gyre.PanicError](err); ok {
		return "panic"
	}
	for _, t := range errorTypes {
		if errors.Is(err, t.err) {
			return t.name
		}
	}
	if failure, ok := errors.AsType[*chat.Error](err); ok {
		return strconv.Itoa(failure.Status)
	}
	return semconv.ErrorTypeOther.Value.AsString()
}
