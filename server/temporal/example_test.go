package temporal_test

import (
	"context"
	"crypto/tls"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/postgres"
	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/server/temporal"
)

var hosted []gyre.Hostable // the program's compiled graphs

// A process that both answers requests and executes runs. Start as many as you need.
func Example() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	db, err := postgres.Open(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	conn, err := client.DialContext(ctx, client.Options{
		HostPort:    os.Getenv("TEMPORAL_ADDRESS"),
		Namespace:   os.Getenv("TEMPORAL_NAMESPACE"),
		Credentials: client.NewAPIKeyStaticCredentials(os.Getenv("TEMPORAL_API_KEY")), // this turns on TLS
	})
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()

	srv, err := server.New(db, hosted,
		server.WithExecutor(temporal.New(conn, db)),
		server.Key(os.Getenv("GYRE_API_KEY")))
	if err != nil {
		log.Fatal(err)
	}
	if err := srv.ListenAndServe(ctx, ":8123"); err != nil {
		log.Print(err)
	}
}

// A worker that executes one graph, answers no requests, and shows Temporal a certificate.
func ExampleGraphSlots() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	db, err := postgres.Open(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	certificate, err := tls.LoadX509KeyPair("client.pem", "client.key")
	if err != nil {
		log.Fatal(err)
	}
	conn, err := client.DialContext(ctx, client.Options{
		HostPort:          os.Getenv("TEMPORAL_ADDRESS"),
		Namespace:         os.Getenv("TEMPORAL_NAMESPACE"),
		ConnectionOptions: client.ConnectionOptions{TLS: &tls.Config{Certificates: []tls.Certificate{certificate}}},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()

	worker := temporal.New(conn, db, temporal.Slots(0), temporal.GraphSlots("research", 50))
	srv, err := server.New(db, hosted, server.WithExecutor(worker))
	if err != nil {
		log.Fatal(err)
	}
	<-ctx.Done()
	drain, cancel := context.WithTimeout(context.Background(), 25*time.Second)
	defer cancel()
	if err := srv.Shutdown(drain); err != nil {
		log.Print(err)
	}
}
