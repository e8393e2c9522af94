package temporal

import (
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/gyregraph/gyre/internal/testenv"
	"github.com/gyregraph/gyre/internal/uid"
)

// Waiters also poll, so no other test would notice a relay that carries nothing.
func TestRelay(t *testing.T) {
	t.Parallel()
	url := testenv.Postgres(t)
	open := func(wake func(string)) *relay {
		r := newRelay()
		r.wake = wake
		config, err := pgxpool.ParseConfig(url)
		if err == nil {
			_, err = r.open(t.Context(), config, slog.New(slog.DiscardHandler))
		}
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(r.close)
		return r
	}
	var heard sync.Map
	open(func(topic string) { heard.Store(topic, true) })
	sender := open(func(topic string) { t.Errorf("the sender heard its own %s", topic) })
	await := func(topic string, again bool) {
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
			if _, ok := heard.Load(topic); ok {
				return
			} else if again {
				sender.notify(topic)
			}
		}
		t.Fatalf("%s was not heard", topic)
	}
	await("connected", true)

	topics := make([]string, 2000) // many payloads' worth
	for i := range topics {
		topics[i] = uid.Ordered()
		sender.notify(topics[i])
	}
	for _, topic := range topics {
		await(topic, false)
	}

	_, err := sender.pool.Exec(t.Context(),
		`SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()`)
	if err != nil {
		t.Fatal(err)
	}
	await("reconnected", true)
}
