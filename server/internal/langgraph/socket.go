package langgraph

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/coder/websocket"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/uid"
	"github.com/gyregraph/gyre/server/internal/events"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/gate"
	"github.com/gyregraph/gyre/server/internal/langgraph/render"
)

const maxSubscriptions = 100

// gatherSubscriptions is how long a replay waits for more subscriptions. Clients
// make several at once and end them all at a run's last event, so one that came
// a moment after the replay for another would be left empty.
const gatherSubscriptions = 30 * time.Millisecond

// A socket speaks the thread protocol over a WebSocket. One goroutine sends
// events for all its subscriptions, so that they arrive in order. It is stopped
// while they change.
type socket struct {
	*call
	conn          *websocket.Conn
	subscriptions map[string]*render.Filter
	halt          func() // stops that goroutine and waits for it
}

func (c *call) socket(*none) (stream, error) {
	if err := c.mayListen(); err != nil {
		return stream{}, err
	}
	c.started = true
	conn, err := websocket.Accept(c.w, c.r, &websocket.AcceptOptions{InsecureSkipVerify: true}) // the origin was checked on the way in
	if err != nil {
		return stream{}, fmt.Errorf("%w: %w", gate.ErrGone, err)
	}
	defer conn.CloseNow() //nolint:errcheck // nobody is left to tell
	conn.SetReadLimit(c.Gate.MaxBody)
	defer c.whileSignedIn()()
	go keepAlive(c.ctx, conn)

	s := &socket{call: c, conn: conn, subscriptions: map[string]*render.Filter{}}
	s.listen()
	defer func() { s.halt() }()
	for {
		_, data, err := conn.Read(c.ctx)
		if err == nil {
			err = s.handle(data)
		}
		if err != nil {
			return stream{}, fmt.Errorf("%w: %w", gate.ErrGone, err)
		}
	}
}

// keepAlive pings until ctx ends, or proxies would drop an idle connection.
func keepAlive(ctx context.Context, conn *websocket.Conn) {
	for {
		select {
		case <-time.After(heartbeat):
		case <-ctx.Done():
			return
		}
		patience, cancel := context.WithTimeout(ctx, heartbeat)
		_ = conn.Ping(patience) // a client that is gone fails the read
		cancel()
	}
}

func (s *socket) handle(data []byte) (err error) {
	var in command
	var out response
	err = s.unmarshal(data, &in)
	if err == nil {
		err = s.Gate.Spend(s.client.Caller().Identity)
	}
	switch {
	case err != nil:
	case in.Method == "subscription.subscribe":
		s.halt()
		defer s.listen()
		out, err = with(s.call, &in, s.subscribe)
	case in.Method == "subscription.unsubscribe":
		s.halt()
		defer s.listen()
		out, err = with(s.call, &in, s.unsubscribe)
	default:
		out, err = s.obey(&in)
	}
	return s.send(s.respond(&in, out, err))
}

func (s *socket) subscribe(filter *render.Filter) (response, error) {
	if err := filter.Check(); err != nil {
		return response{}, err
	}
	if len(s.subscriptions) >= maxSubscriptions {
		return response{}, fault.Invalid("subscriptions", "a connection can have at most %d", maxSubscriptions)
	}
	id := uid.New()
	s.subscriptions[id] = filter
	return response{Result: object{"subscription_id": id}}, nil
}

type unsubscription struct {
	ID string `json:"subscription_id"`
}

func (s *socket) unsubscribe(p *unsubscription) (response, error) {
	if s.subscriptions[p.ID] == nil {
		return response{}, &refusal{"no_such_subscription", "there is no subscription " + p.ID}
	}
	delete(s.subscriptions, p.ID)
	return response{Result: object{}}, nil
}

func (s *socket) send(message any) error {
	data, err := codec.Marshal(message)
	if errors.Is(err, events.ErrGone) {
		return nil
	} else if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(s.ctx, gate.WritePatience)
	defer cancel()
	if err := s.conn.Write(ctx, websocket.MessageText, data); err != nil {
		return fmt.Errorf("%w: %w", gate.ErrGone, err)
	}
	return nil
}

// listen starts sending each subscription what it has not had yet.
func (s *socket) listen() {
	ctx, cancel := context.WithCancel(s.ctx)
	done := make(chan struct{})
	s.halt = func() {
		cancel()
		<-done
	}
	go func() {
		defer close(done)
		err := s.relay(ctx)
		if ctx.Err() == nil {
			_, reason := s.explain(err)
			_ = s.conn.Close(websocket.StatusTryAgainLater, reason)
		}
	}()
}

// relay forwards the thread's events until there is an error.
func (s *socket) relay(ctx context.Context) error {
	select {
	case <-time.After(gatherSubscriptions):
	case <-ctx.Done():
		return ctx.Err()
	}
	feed, err := s.client.FollowThread(ctx, s.threadID)
	if err != nil {
		return err
	}
	defer feed.Close()
	visit := rendering(&render.Protocol{}, s.forward)
	for {
		if err := feed.Read(ctx, visit); err != nil {
			return err
		}
		if _, err := feed.Wait(ctx, nil); err != nil {
			return err
		}
	}
}

func (s *socket) forward(frame render.Frame) error {
	for _, filter := range s.subscriptions {
		if filter.Matches(frame.Data.(*render.Event)) {
			if err := s.send(frame.Data); err != nil {
				return err
			}
			break
		}
	}
	for _, filter := range s.subscriptions {
		filter.Since = max(filter.Since, frame.Position)
	}
	return nil
}
