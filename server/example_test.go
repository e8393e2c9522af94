package server_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/sqlite"
)

type Greeting struct {
	Text string `json:"text"`
}

func greet(ctx context.Context, s *Greeting) (gyre.Update, error) {
	word, _ := gyre.Setting[string](ctx, "word") // from the run's context or configurable
	return gyre.Set(&s.Text, word+", "+gyre.Identity(ctx)), nil
}

func greeter() *gyre.Graph[Greeting] {
	graph, err := gyre.New[Greeting]().AddNode("greet", greet).AddEdge(gyre.Start, "greet").Compile(gyre.WithName("greeter"))
	if err != nil {
		log.Fatal(err)
	}
	return graph
}

func serve(graph gyre.Hostable) error {
	db, err := sqlite.Open("gyre.db")
	if err != nil {
		return err
	}
	defer db.Close()
	srv, err := server.New(db, []gyre.Hostable{graph}, server.Key(os.Getenv("GYRE_API_KEY")))
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return srv.ListenAndServe(ctx, "127.0.0.1:8123")
}

func Example() {
	if err := serve(greeter()); err != nil {
		log.Fatal(err)
	}
}

func ExampleAuthenticate() {
	dir, _ := os.MkdirTemp("", "gyre")
	defer os.RemoveAll(dir)
	db, err := sqlite.Open(filepath.Join(dir, "gyre.db"))
	if err != nil {
		panic(err)
	}
	defer db.Close()

	sessions := map[string]string{"Bearer 1234": "ada"}
	identify := func(r *http.Request) (string, error) {
		if user, ok := sessions[r.Header.Get("Authorization")]; ok {
			return user, nil
		}
		return "", errors.New("unknown session")
	}
	srv, err := server.New(db, []gyre.Hostable{greeter()},
		server.Authenticate(identify),
		server.AllowOrigins("https://app.example.com"),
		server.WithLimits(server.Limits{Running: 200, ThreadTTL: 30 * 24 * time.Hour}))
	if err != nil {
		panic(err)
	}
	defer srv.Shutdown(context.Background()) //nolint:errcheck // the example is over

	request := httptest.NewRequest(http.MethodPost, "/runs/wait",
		strings.NewReader(`{"assistant_id": "greeter", "input": {}, "context": {"word": "Hello"}}`))
	request.Header.Set("Authorization", "Bearer 1234")
	response := httptest.NewRecorder()
	srv.ServeHTTP(response, request)
	body, _ := io.ReadAll(response.Body)
	fmt.Println(strings.TrimSpace(string(body)))
	// Output: {"text":"Hello, ada"}
}
