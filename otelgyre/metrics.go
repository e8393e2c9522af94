package otelgyre

import (
	"context"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/semconv/v1.41.0/genaiconv"
)

type instruments struct {
	runs       metric.Int64Counter
	activeRuns metric.Int64UpDownCounter
	tokens     metric.Int64Histogram

	runDuration, nodeDuration, toolDuration metric.Float64Histogram
	modelDuration, firstChunk               metric.Float64Histogram
}

func newInstruments(meter metric.Meter) instruments {
	// The buckets that the conventions advise, and more for what may be quicker or slower than a model.
	modelSeconds := series(0.01, 2, 14)
	anySeconds := series(0.01/256, 4, 14)
	duration := func(name, description string) metric.Float64Histogram {
		return reported(meter.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(description), anySeconds))
	}
	inRuns := metric.WithUnit("{run}")
	return instruments{
		runs:          reported(meter.Int64Counter("gyre.runs", inRuns, metric.WithDescription("Runs that have ended or paused."))),
		activeRuns:    reported(meter.Int64UpDownCounter("gyre.runs.active", inRuns, metric.WithDescription("Runs under way."))),
		tokens:        reported(genaiconv.NewClientTokenUsage(meter, series(1, 4, 14))).Inst(),
		runDuration:   duration("gyre.run.duration", "Duration of runs, until they end or pause."),
		nodeDuration:  duration("gyre.node.duration", "Duration of attempts at nodes."),
		toolDuration:  duration("gyre.tool.duration", "Duration of tool calls."),
		modelDuration: reported(genaiconv.NewClientOperationDuration(meter, modelSeconds)).Inst(),
		firstChunk:    reported(genaiconv.NewClientOperationTimeToFirstChunk(meter, modelSeconds)).Inst(),
	}
}

// reported hands any error to OpenTelemetry's handler. The instrument works
// regardless, and a fault in telemetry should stop no run.
func reported[T any](instrument T, err error) T {
	if err != nil {
		otel.Handle(err)
	}
	return instrument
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
