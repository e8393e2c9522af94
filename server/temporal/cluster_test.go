//go:build unix

package temporal_test

import (
	"bytes"
	"context"
	"encoding/json"
	"log"
	"net/http/httptest"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gyregraph/gyre/conformance/errands"
	"github.com/gyregraph/gyre/internal/testenv"
	"github.com/gyregraph/gyre/postgres"
	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/server/temporal"
	"github.com/gyregraph/gyre/server/temporal/internal/rig"
)

// A member says what the test binary is to be when it is run as part of a cluster.
type member struct {
	Addr, Postgres string
	Temporal       string // empty for the local executor
	Slots          int
	Journal        journal
	Key            []byte // of the database, or nil
}

const memberVariable = "GYRE_TEST_MEMBER"

// shared is the Temporal server of the tests that leave it alone.
var shared struct {
	sync.Once
	*rig.Temporal
	err error
}

func TestMain(m *testing.M) {
	var self member
	if json.Unmarshal([]byte(os.Getenv(memberVariable)), &self) == nil {
		if err := self.serve(); err != nil {
			log.Fatal(err)
		}
		return
	}
	m.Run()
	if shared.Temporal != nil {
		_ = shared.Close()
	}
}

func (m member) serve() error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	var keys []postgres.Option
	if m.Key != nil {
		keys = append(keys, postgres.Key(m.Key))
	}
	db := must(postgres.Open(ctx, m.Postgres, keys...))
	defer db.Close()
	options := errands.Protocols()
	if m.Temporal != "" {
		c := must(rig.Dial(ctx, m.Temporal))
		defer c.Close()
		options = append(options, server.WithExecutor(temporal.New(c, db, temporal.Slots(m.Slots))))
	}
	slowly := func(_ context.Context, name string) string {
		time.Sleep(200 * time.Millisecond)
		return errands.Result(name)
	}
	srv := must(server.New(db, append(m.Journal.graphs(), must(errands.Graphs(slowly))...), options...))
	listener := must(srv.Listen(m.Addr))
	log.Print("listening")
	return srv.Serve(ctx, listener)
}

// A cluster has its own Postgres and Temporal, and a process for each member.
type cluster struct {
	api
	t        testing.TB
	postgres *rig.Postgres
	temporal *rig.Temporal
	journal  journal
	key      []byte
	apis     []*rig.Process
	workers  []*rig.Process
}

func newServices(t testing.TB, postgresSettings ...string) *cluster {
	testenv.Temporal(t)
	testenv.Program(t, "initdb")
	c := &cluster{t: t, journal: journal(filepath.Join(t.TempDir(), "journal"))}
	c.postgres = must(rig.StartPostgres(t.Context(), postgresSettings...))
	t.Cleanup(func() { check(t, c.postgres.Close()) })
	c.temporal = must(rig.StartTemporal(t.Context()))
	t.Cleanup(func() { check(t, c.temporal.Close()) })
	return c
}

// populate starts two API processes behind a proxy, and workers.
func (c *cluster) populate(workers, slots int) *cluster {
	var addrs []string
	for range 2 {
		p, addr := c.spawn(c.temporal.Addr, 0)
		c.apis, addrs = append(c.apis, p), append(addrs, addr)
	}
	proxy := httptest.NewServer(rig.RoundRobin(addrs...))
	c.t.Cleanup(proxy.Close)
	c.api = api(proxy.URL)
	for range workers {
		p, _ := c.spawn(c.temporal.Addr, slots)
		c.workers = append(c.workers, p)
	}
	return c
}

func (c *cluster) spawn(temporalAddr string, slots int) (p *rig.Process, addr string) {
	addr = must(rig.FreeAddr())
	p = &rig.Process{
		Args: []string{must(os.Executable())},
		Env:  []string{memberVariable + "=" + string(must(json.Marshal(member{addr, c.postgres.URL, temporalAddr, slots, c.journal, c.key})))},
		Log:  filepath.Join(c.t.TempDir(), "log"),
	}
	p.Ready = p.Logged("listening")
	check(c.t, p.Start(c.t.Context()))
	c.t.Cleanup(func() {
		p.Stop(syscall.SIGKILL)
		output := must(os.ReadFile(p.Log))
		if bytes.Contains(output, []byte("DATA RACE")) {
			c.t.Errorf("a process had a race:\n%s", output)
		} else if c.t.Failed() {
			c.t.Logf("the process with %d slots ended with:\n%s", slots, output[max(0, len(output)-3000):])
		}
	})
	return p, addr
}
