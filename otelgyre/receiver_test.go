package otelgyre_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	metricspb "go.opentelemetry.io/proto/otlp/metrics/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/gyregraph/gyre/otelgyre"
)

// A receiver takes OTLP over HTTP from the real SDK.
type receiver struct {
	options []otelgyre.Option
	flush   func() // exports everything; call it once, before reading

	mu      sync.Mutex
	raw     []byte
	spans   []*tracepb.Span
	metrics []*metricspb.Metric
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		if err := r.receive(req.URL.Path, must(io.ReadAll(req.Body))); err != nil {
			t.Error(err)
		}
	}))
	t.Cleanup(server.Close)
	traces := sdktrace.NewTracerProvider(sdktrace.WithBatcher(
		must(otlptracehttp.New(t.Context(), otlptracehttp.WithEndpointURL(server.URL+"/v1/traces")))))
	metrics := sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewPeriodicReader(
		must(otlpmetrichttp.New(t.Context(), otlpmetrichttp.WithEndpointURL(server.URL+"/v1/metrics"))))))
	r.options = []otelgyre.Option{otelgyre.WithTracerProvider(traces), otelgyre.WithMeterProvider(metrics)}
	r.flush = func() {
		if err := cmp.Or(traces.Shutdown(context.Background()), metrics.Shutdown(context.Background())); err != nil {
			t.Fatal(err)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		slices.SortStableFunc(r.spans, func(a, b *tracepb.Span) int { return cmp.Compare(a.StartTimeUnixNano, b.StartTimeUnixNano) })
	}
	return r
}

func (r *receiver) receive(path string, body []byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.raw = append(r.raw, body...)
	var traces tracepb.TracesData
	var metrics metricspb.MetricsData
	err := proto.Unmarshal(body, map[string]proto.Message{"/v1/traces": &traces, "/v1/metrics": &metrics}[path])
	for _, resource := range traces.ResourceSpans {
		r.spans = append(r.spans, resource.ScopeSpans[0].Spans...)
	}
	for _, resource := range metrics.ResourceMetrics {
		r.metrics = resource.ScopeMetrics[0].Metrics
	}
	return err
}

// tree draws the spans below a parent, each with its outcome and any error.
func (r *receiver) tree(parent []byte, indent string) (text string) {
	for _, s := range r.spans {
		if slices.Equal(s.ParentSpanId, parent) {
			text += fmt.Sprintf("\n%s%s: %s", indent, s.Name, attributes(s.Attributes)["gyre.outcome"])
			if s.Status.GetCode() == tracepb.Status_STATUS_CODE_ERROR {
				text += " (" + s.Status.Message + ")"
			}
			text += r.tree(s.SpanId, indent+"  ")
		}
	}
	return text
}

// last returns the attributes of the newest span with this name.
func (r *receiver) last(name string) (attrs map[string]string) {
	for _, s := range r.spans {
		if s.Name == name {
			attrs = attributes(s.Attributes)
		}
	}
	return attrs
}

// points lists a metric's values: for a histogram the count, and the sum if it counts tokens.
func (r *receiver) points(name string) (points []string) {
	add := func(attrs []*commonpb.KeyValue, value any) {
		points = append(points, strings.TrimPrefix(fmt.Sprint(attributes(attrs), " ", value), "map"))
	}
	for _, m := range r.metrics {
		if m.Name != name {
			continue
		}
		for _, p := range slices.Concat(m.GetSum().GetDataPoints(), m.GetGauge().GetDataPoints()) {
			add(p.Attributes, p.GetAsInt())
		}
		for _, p := range m.GetHistogram().GetDataPoints() {
			add(p.Attributes, map[string]any{"s": p.Count, "{token}": p.GetSum()}[m.Unit])
		}
	}
	slices.Sort(points)
	return points
}

func attributes(list []*commonpb.KeyValue) map[string]string {
	attrs := map[string]string{}
	for _, kv := range list {
		switch v := kv.Value.Value.(type) {
		case *commonpb.AnyValue_IntValue:
			attrs[kv.Key] = fmt.Sprint(v.IntValue)
		case *commonpb.AnyValue_ArrayValue:
			attrs[kv.Key] = v.ArrayValue.Values[0].GetStringValue()
		default:
			attrs[kv.Key] = kv.Value.GetStringValue()
		}
	}
	return attrs
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
