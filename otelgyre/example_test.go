package otelgyre_test

import (
	"context"
	"fmt"
	"log"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/otelgyre"
)

func ExampleNew() {
	spans := tracetest.NewSpanRecorder()
	observer := otelgyre.New(otelgyre.WithTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))))

	graph, err := agent.New[agent.State](agent.Config{Name: "helper", Model: chattest.New(chat.Assistant("Hello."))}, gyre.WithObserver(observer))
	if err != nil {
		log.Fatal(err)
	}
	if _, err := graph.Invoke(context.Background(), agent.State{Messages: chat.Messages{chat.User("Hi.")}}); err != nil {
		log.Fatal(err)
	}
	for _, span := range spans.Started() {
		fmt.Println(span.Name())
	}
	// Output:
	// invoke_workflow helper
	// invoke_agent helper
	// node agent
	// chat
}

// This sends traces to the collector that OTEL_EXPORTER_OTLP_ENDPOINT names.
func Example_otlp() {
	ctx := context.Background()
	config := agent.Config{Model: chattest.New(chat.Assistant("Hello."))}

	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		log.Fatal(err)
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter))
	defer func() { _ = provider.Shutdown(ctx) }() // sends the last spans
	otel.SetTracerProvider(provider)

	graph, err := agent.New[agent.State](config, gyre.WithObserver(otelgyre.New()))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(graph.Invoke(ctx, agent.State{Messages: chat.Messages{chat.User("Hi.")}}))
}
