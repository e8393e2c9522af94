package otelgyre

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/semconv/v1.41.0/genaiconv"
)

type instruments struct {
	runs                                                   metric.Int64Counter
	activeRuns                                             metric.Int64UpDownCounter
	runDuration, nodeDuration, toolDuration, modelDuration metric.Float64Histogram
	tokens                                                 metric.Int64Histogram
}

// newInstruments hands any error to OpenTelemetry's handler. The instruments
// work regardless, and a fault in telemetry should stop no run.
func newInstruments(meter metric.Meter) instruments {
	var errs [4]error
	// The buckets that the conventions advise, and more for what may be quicker or slower than a model.
	modelSeconds, anySeconds := series(0.01, 2, 14), series(0.01/256, 4, 14)
	histogram := func(name, description string) metric.Float64Histogram {
		h, err := meter.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(description), anySeconds)
		report(err)
		return h
	}
	in := instruments{
		runDuration:  histogram("gyre.run.duration", "Duration of runs, until they end or pause."),
		nodeDuration: histogram("gyre.node.duration", "Duration of attempts at nodes."),
		toolDuration: histogram("gyre.tool.duration", "Duration of tool calls."),
	}
	in.runs, errs[0] = meter.Int64Counter("gyre.runs", metric.WithUnit("{run}"), metric.WithDescription("Runs that have ended or paused."))
	in.activeRuns, errs[1] = meter.Int64UpDownCounter("gyre.runs.active", metric.WithUnit("{run}"), metric.WithDescription("Runs under way."))
	var duration genaiconv.ClientOperationDuration
	var tokens genaiconv.ClientTokenUsage
	duration, errs[2] = genaiconv.NewClientOperationDuration(meter, modelSeconds)
	tokens, errs[3] = genaiconv.NewClientTokenUsage(meter, series(1, 4, 14))
	in.modelDuration, in.tokens = duration.Inst(), tokens.Inst()
	report(errors.Join(errs[:]...))
	return in
}

func report(err error) {
	if err != nil {
		otel.Handle(err)
	}
}

// series returns n bucket boundaries, each factor times the one before.
func series(first, factor float64, n int) metric.HistogramOption {
	bounds := []float64{first}
	for len(bounds) < n {
		bounds = append(bounds, bounds[len(bounds)-1]*factor)
	}
	return metric.WithExplicitBucketBoundaries(bounds...)
}

// A Queue has runs that wait and runs under way. A server is one.
type Queue interface {
	QueueDepth(ctx context.Context) (pending, running int, err error)
}

// ObserveQueue reports a queue's depth as the gauge gyre.queue.depth, whenever
// metrics are collected and until the registration is ended.
func ObserveQueue(queue Queue, options ...Option) (metric.Registration, error) {
	meter := configure(options).meter()
	depth, err := meter.Int64ObservableGauge("gyre.queue.depth", metric.WithUnit("{run}"), metric.WithDescription("Runs in the server's queue."))
	if err != nil {
		return nil, err
	}
	return meter.RegisterCallback(func(ctx context.Context, o metric.Observer) error {
		pending, running, err := queue.QueueDepth(ctx)
		if err != nil {
			return err
		}
		o.ObserveInt64(depth, int64(pending), metric.WithAttributes(keyState.String("pending")))
		o.ObserveInt64(depth, int64(running), metric.WithAttributes(keyState.String("running")))
		return nil
	}, depth)
}
