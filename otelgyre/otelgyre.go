// Package otelgyre reports runs to OpenTelemetry: spans for runs, nodes, tasks,
// model calls and tools, and metrics for their number, duration and tokens. It
// follows the semantic conventions for generative AI, version 1.41.
//
// It uses only OpenTelemetry's API; the program sets up the SDK. Nothing that a
// person, model or tool wrote is recorded without [RecordContent].
package otelgyre

import (
	"context"
	"fmt"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/atexit"
)

const scopeName = "github.com/gyregraph/gyre/otelgyre"

// An Option configures [New] or [ObserveQueue].
type Option func(*config)

type config struct {
	traces  trace.TracerProvider
	metrics metric.MeterProvider
	content bool
}

// WithTracerProvider replaces the global provider.
func WithTracerProvider(provider trace.TracerProvider) Option {
	return func(c *config) { c.traces = provider }
}

// WithMeterProvider replaces the global provider.
func WithMeterProvider(provider metric.MeterProvider) Option {
	return func(c *config) { c.metrics = provider }
}

// RecordContent adds text to spans: instructions, messages, the arguments and
// results of tools, and the messages of errors, which may quote any of those.
func RecordContent() Option {
	return func(c *config) { c.content = true }
}

func configure(options []Option) config {
	c := config{traces: otel.GetTracerProvider(), metrics: otel.GetMeterProvider()}
	for _, option := range options {
		option(&c)
	}
	return c
}

func (c config) meter() metric.Meter {
	return c.metrics.Meter(scopeName, metric.WithSchemaURL(semconv.SchemaURL))
}

// New returns an observer for [gyre.WithObserver], or for a server. One serves
// any number of graphs. In a program that runs package cli, its providers are
// flushed before the exit.
func New(options ...Option) gyre.Observer {
	c := configure(options)
	o := &observer{
		tracer:      c.traces.Tracer(scopeName, trace.WithSchemaURL(semconv.SchemaURL)),
		instruments: newInstruments(c.meter()),
		content:     c.content,
	}
	atexit.Add(c.flush)
	return o.observe
}

// flush includes the global providers, which may have been set since.
func (c config) flush(ctx context.Context) error {
	for _, provider := range []any{c.traces, otel.GetTracerProvider(), c.metrics, otel.GetMeterProvider()} {
		if buffered, ok := provider.(interface{ ForceFlush(context.Context) error }); ok {
			if err := buffered.ForceFlush(ctx); err != nil {
				return fmt.Errorf("sending traces and metrics: %w", err)
			}
		}
	}
	return nil
}

type observer struct {
	tracer trace.Tracer
	instruments
	content bool
}

func (o *observer) observe(ctx context.Context, op any) (context.Context, func(error)) {
	switch op := op.(type) {
	case gyre.RunOp:
		return o.run(ctx, op)
	case gyre.TaskOp:
		return o.task(ctx, op)
	case *chat.GenerateOp:
		return o.generate(ctx, op)
	case *agent.ToolOp:
		return o.tool(ctx, op)
	}
	return ctx, func(error) {}
}
