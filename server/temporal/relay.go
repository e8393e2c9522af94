package temporal

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	channel     = "gyre"
	fullPayload = 7500                 // leaves room for one more topic: Postgres takes under 8,000 bytes
	sendGap     = 2 * time.Millisecond // lets topics gather, since notifying commits take turns across the whole server
	maxSilence  = 10 * time.Second     // after which the listener tests its connection
)

// A relay carries wake-ups between processes through LISTEN and NOTIFY, on two
// connections of its own. A payload is the sender's id and then topics, with
// spaces between. What it loses, waiters find by polling.
type relay struct {
	id   string
	log  *slog.Logger
	wake func(topic string)

	pool  *pgxpool.Pool
	stop  context.CancelFunc
	loops sync.WaitGroup

	pending chan struct{} // has a value when topics may have some

	mu     sync.Mutex
	topics map[string]bool // still to be sent
}

func newRelay() *relay {
	return &relay{id: rand.Text(), topics: map[string]bool{}, pending: make(chan struct{}, 1)}
}

// open starts the relay, and returns the names of the database and its schema.
func (r *relay) open(ctx context.Context, config *pgxpool.Config, log *slog.Logger) (place string, err error) {
	config.MaxConns = 2
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		return "", err
	}
	if err := pool.QueryRow(ctx, `SELECT current_database() || '.' || current_schema()`).Scan(&place); err != nil {
		pool.Close()
		return "", err
	}
	r.pool = pool
	r.log = log
	ctx, r.stop = context.WithCancel(context.Background())
	r.loops.Go(func() { r.keepSending(ctx) })
	r.loops.Go(func() { r.keepListening(ctx) })
	return place, nil
}

func (r *relay) close() {
	if r.pool != nil {
		r.stop()
		r.loops.Wait()
		r.pool.Close()
	}
}

func (r *relay) notify(topic string) {
	r.mu.Lock()
	r.topics[topic] = true
	r.mu.Unlock()
	select {
	case r.pending <- struct{}{}:
	default:
	}
}

func (r *relay) keepSending(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case <-r.pending:
		case <-ctx.Done(): // the ends of the last runs are still to be told
		}
		if payloads := r.take(); len(payloads) > 0 && r.send(payloads) != nil {
			r.pool.Reset()       // its server may no longer be the primary
			_ = r.send(payloads) // the listener reports an outage
		}
		time.Sleep(sendGap)
	}
}

// take packs the topics that have gathered.
func (r *relay) take() (payloads []string) {
	r.mu.Lock()
	topics := slices.Collect(maps.Keys(r.topics))
	clear(r.topics)
	r.mu.Unlock()
	for len(topics) > 0 {
		payload := []byte(r.id)
		for len(topics) > 0 && len(payload) < fullPayload {
			payload = append(payload, ' ')
			payload = append(payload, topics[0]...)
			topics = topics[1:]
		}
		payloads = append(payloads, string(payload))
	}
	return payloads
}

func (r *relay) send(payloads []string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	_, err := r.pool.Exec(ctx, `SELECT pg_notify($1, payload) FROM unnest($2::text[]) AS payload`, channel, payloads)
	return err
}

func (r *relay) keepListening(ctx context.Context) {
	var reported time.Time
	listen := func() {
		if err := r.listen(ctx); ctx.Err() == nil && time.Since(reported) > time.Minute {
			reported = time.Now()
			r.log.Warn("no notifications come from Postgres, so streams and cancellations lag by some seconds", "error", err)
		}
	}
	listen()
	every(ctx, 250*time.Millisecond, listen)
}

var errDeaf = errors.New("the connection is dead, or goes through a pooler in transaction mode")

// listen passes on topics until its connection fails.
func (r *relay) listen(ctx context.Context) error {
	pooled, err := r.pool.Acquire(ctx)
	if err != nil {
		return err
	}
	conn := pooled.Hijack()
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, `LISTEN `+channel); err != nil {
		return err
	}
	probed := false
	for {
		patience, cancel := context.WithTimeout(ctx, maxSilence)
		notification, err := conn.WaitForNotification(patience)
		cancel()
		switch silent := errors.Is(err, context.DeadlineExceeded); {
		case silent && probed:
			return errDeaf
		case silent:
			probed = true
			r.notify("")
		case err != nil:
			return err
		default:
			probed = false
			r.deliver(notification.Payload)
		}
	}
}

// deliver wakes the topics of a payload, unless this process sent it.
func (r *relay) deliver(payload string) {
	sender, topics, _ := strings.Cut(payload, " ")
	if sender == r.id {
		return
	}
	for topic := range strings.FieldsSeq(topics) {
		r.wake(topic)
	}
}
