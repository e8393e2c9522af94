package gyre_test

import (
	"context"
	"errors"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.uber.org/goleak"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/testenv"
	"github.com/gyregraph/gyre/internal/threadlog"
	"github.com/gyregraph/gyre/postgres"
	"github.com/gyregraph/gyre/sqlite"
)

func TestMain(m *testing.M) {
	if role := os.Getenv(childRole); role != "" {
		os.Exit(childMain(role))
	}
	goleak.VerifyTestMain(m)
}

// S is the state of most tests.
type S struct {
	Text  string         `json:"text"`
	N     int            `json:"n"`
	Log   []string       `json:"log" gyre:"append"`
	Total int            `json:"total" gyre:"add"`
	Meta  map[string]int `json:"meta" gyre:"merge"`
}

var errBoom = errors.New("boom")

func logs(text string) gyre.NodeFunc[S] {
	return func(_ context.Context, s *S) (gyre.Update, error) { return gyre.Append(&s.Log, text), nil }
}

func does(update func(*S) gyre.Update) gyre.NodeFunc[S] {
	return func(_ context.Context, s *S) (gyre.Update, error) { return update(s), nil }
}

func fails(context.Context, *S) (gyre.Update, error) { return nil, errBoom }

// asks logs the answer to its question.
func asks(question string) gyre.NodeFunc[S] {
	return func(ctx context.Context, s *S) (gyre.Update, error) {
		answer, err := gyre.Interrupt[string](ctx, question)
		return gyre.Append(&s.Log, question+":"+answer), err
	}
}

func say(text string) func(*S) gyre.Update {
	return func(s *S) gyre.Update { return gyre.Append(&s.Log, text) }
}

func nothing[T any](*T) gyre.Update { return nil }

// line returns nodes in a line, named a, b, c and so on.
func line[T any](nodes ...gyre.NodeFunc[T]) *gyre.Builder[T] {
	b, last := gyre.New[T](), gyre.Start
	for i, node := range nodes {
		name := string(rune('a' + i))
		b.AddNode(name, node).AddEdge(last, name)
		last = name
	}
	return b
}

// beside returns parallel nodes, named a, b, c and so on.
func beside[T any](nodes ...gyre.NodeFunc[T]) *gyre.Builder[T] {
	b := gyre.New[T]()
	for i, node := range nodes {
		b.AddNode(string(rune('a'+i)), node).AddEdge(gyre.Start, string(rune('a'+i)))
	}
	return b
}

// single returns a graph of the node a.
func single[T any](node gyre.NodeFunc[T], options ...gyre.NodeOption) *gyre.Builder[T] {
	return gyre.New[T]().AddNode("a", node, options...).AddEdge(gyre.Start, "a")
}

// around returns a graph whose node sub is another graph.
func around(sub gyre.Hostable, options ...gyre.NodeOption) *gyre.Builder[S] {
	return gyre.New[S]().AddSubgraph("sub", sub, options...).AddEdge(gyre.Start, "sub")
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func second[T any](_ T, err error) error { return err }

func memory() gyre.CompileOption { return gyre.WithSaver(checkpoint.NewMemory()) }

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

// wantError checks that err is target, unless that is nil, and mentions the words.
func wantError(t testing.TB, err, target error, words ...string) {
	t.Helper()
	if err == nil || target != nil && !errors.Is(err, target) {
		t.Fatalf("got the error %v, want %v", err, target)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("the error lacks %q: %v", word, err)
		}
	}
}

func pause[T any](_ T, err error) *gyre.Paused {
	paused, ok := errors.AsType[*gyre.Paused](err)
	if !ok {
		panic(errors.Join(errors.New("the run did not pause"), err))
	}
	return paused
}

func collect[T any](items iter.Seq2[T, error]) (all []T, err error) {
	for item, err := range items {
		if err != nil {
			return all, err
		}
		all = append(all, item)
	}
	return all, nil
}

// A restartable gives the same thread to a new graph, with an empty cache, at each call.
func restartable[T any](b *gyre.Builder[T], saver checkpoint.Saver, options ...gyre.CompileOption) func() *gyre.Thread[T] {
	return func() *gyre.Thread[T] { return must(b.Compile(append(options, gyre.WithSaver(saver))...)).Thread("t") }
}

// eachMode runs a test with a warm cache, and with a restart before every call.
func eachMode(t *testing.T, test func(t *testing.T, open func(*gyre.Builder[S], ...gyre.CompileOption) func() *gyre.Thread[S])) {
	t.Run("cold", func(t *testing.T) {
		test(t, func(b *gyre.Builder[S], options ...gyre.CompileOption) func() *gyre.Thread[S] {
			return restartable(b, checkpoint.NewMemory(), options...)
		})
	})
	t.Run("warm", func(t *testing.T) {
		test(t, func(b *gyre.Builder[S], options ...gyre.CompileOption) func() *gyre.Thread[S] {
			thread := restartable(b, checkpoint.NewMemory(), options...)()
			return func() *gyre.Thread[S] { return thread }
		})
	})
}

type opener = func(*gyre.Builder[S], ...gyre.CompileOption) func() *gyre.Thread[S]

type database interface {
	checkpoint.Saver
	Close() error
}

// eachDatabase runs a test with the address of a new SQLite file and Postgres database.
func eachDatabase(t *testing.T, test func(t *testing.T, address string)) {
	t.Run("sqlite", func(t *testing.T) { t.Parallel(); test(t, filepath.Join(t.TempDir(), "threads.db")) })
	t.Run("postgres", func(t *testing.T) { t.Parallel(); test(t, testenv.Postgres(t)) })
}

func connect(address string) database {
	if strings.HasPrefix(address, "postgres") {
		return must(postgres.Open(context.Background(), address, postgres.ClaimLifetime(claimLifetime)))
	}
	return must(sqlite.Open(address, sqlite.ClaimLifetime(claimLifetime)))
}

func connectFor(t *testing.T, address string) database {
	db := connect(address)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// A spy is a saver that calls before and after around each storage call.
type spy struct {
	checkpoint.Saver
	before func(call string) error
	after  func(call string)
}

func (s spy) around(call string, do func() error) error {
	if s.before != nil {
		if err := s.before(call); err != nil {
			return err
		}
	}
	if s.after != nil {
		defer s.after(call)
	}
	return do()
}

func (s spy) Claim(ctx context.Context, thread string) (claim checkpoint.Claim, err error) {
	err = s.around("claim", func() (err error) { claim, err = s.Saver.Claim(ctx, thread); return err })
	return spiedClaim{claim, s}, err
}

func (s spy) Read(ctx context.Context, thread string, before int64, limit int) (page checkpoint.Page, err error) {
	err = s.around("read", func() (err error) { page, err = s.Saver.Read(ctx, thread, before, limit); return err })
	return page, err
}

type spiedClaim struct {
	checkpoint.Claim
	spy spy
}

func (c spiedClaim) Append(ctx context.Context, rows []checkpoint.Row) error {
	return c.spy.around("append", func() error { return c.Claim.Append(ctx, rows) })
}

func exported(saver checkpoint.Saver, thread string) string {
	var b strings.Builder
	if err := threadlog.Export(context.Background(), saver, thread, &b); err != nil {
		panic(err)
	}
	return b.String()
}
