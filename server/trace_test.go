package server_test

import (
	"strings"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/gyregraph/gyre/otelgyre"
	"github.com/gyregraph/gyre/server"
)

func TestARunGoesOnWithItsRequestsTraceInAnotherProcess(t *testing.T) {
	t.Parallel()
	const traceID, spanID = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	location := newFile(t)
	front := start(t, location, nil, server.APIOnly())
	thread := front.thread()
	front.with("Traceparent", "00-"+traceID+"-"+spanID+"-01").with("Tracestate", "shop=7").run(thread, hello)
	last := front.with("Traceparent", "nonsense").run(thread, hello)
	front.stop()

	spans := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
	start(t, location, nil, server.WithObserver(otelgyre.New(otelgyre.WithTracerProvider(provider)))).ok("GET "+last+"/join", "")
	var parents []string
	for _, span := range spans.Ended() {
		if parent := span.Parent(); strings.HasPrefix(span.Name(), "invoke_workflow") {
			parents = append(parents, parent.TraceID().String()+" "+parent.SpanID().String()+" "+parent.TraceState().String())
		}
	}
	same(t, parents, []string{traceID + " " + spanID + " shop=7", strings.Repeat("0", 32) + " " + strings.Repeat("0", 16) + " "})
}
