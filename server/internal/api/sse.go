package api

import (
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/events"
	"github.com/gyregraph/gyre/server/internal/render"
	"github.com/gyregraph/gyre/server/internal/runs"
	"github.com/gyregraph/gyre/server/internal/wire"
)

// heartbeat is how often a stream shows that it is alive. Clients give up on one
// that misses three.
const heartbeat = 8 * time.Second

// An sse is a response of server-sent events.
type sse struct {
	*call
	watcher *runs.Watcher
	beat    <-chan time.Time
}

func (c *call) openStream(watcher *runs.Watcher) *sse {
	c.w.Header().Set("X-Accel-Buffering", "no")
	c.start(http.StatusOK, "text/event-stream")
	return &sse{c, watcher, time.Tick(heartbeat)}
}

// lineBreaks could otherwise pass from a node's name into the framing.
var lineBreaks = strings.NewReplacer("\n", " ", "\r", " ")

func (s *sse) send(frame render.Frame) error {
	data, err := codec.Marshal(frame.Data)
	if errors.Is(err, events.ErrGone) {
		return nil
	} else if err != nil {
		return err
	}
	text := append([]byte("event: "), lineBreaks.Replace(frame.Name)...)
	text = append(append(text, "\ndata: "...), data...)
	if frame.Position > 0 {
		text = strconv.AppendInt(append(text, "\nid: "...), int64(frame.Position), 10)
	}
	return s.write(append(text, "\n\n"...))
}

// pause sends what was written, and waits until there may be more.
func (s *sse) pause() error {
	for {
		if err := s.flush(); err != nil {
			return err
		}
		if changed, err := s.watcher.Wait(s.ctx, s.beat); changed || err != nil {
			return err
		}
		if err := s.write([]byte(": heartbeat\n\n")); err != nil {
			return err
		}
	}
}

// tail renders the caller's thread's log from its start, and then as it grows,
// until there is an error.
func (c *call) tail(renderer render.Renderer, send func(render.Frame) error, pause func() error) error {
	reader := c.Runs.Events(c.ctx, ledger.BatchFilter{Owner: c.owner, Thread: c.threadID})
	for {
		_, err := reader.Read(c.ctx, rendering(renderer, send))
		if err == nil {
			err = pause()
		}
		if err != nil {
			return err
		}
	}
}

func rendering(renderer render.Renderer, send func(render.Frame) error) func(*events.Entry) error {
	return func(e *events.Entry) error {
		for _, frame := range renderer.Render(e) {
			if err := send(frame); err != nil {
				return err
			}
		}
		return nil
	}
}

// lastSeen returns the position after which a client rejoins. One that names
// none gets only what is stored from now on.
func (c *call) lastSeen(thread string) (render.Position, error) {
	id := c.r.Header.Get("Last-Event-ID")
	if id == "" {
		id = c.query.Get("last_event_id")
	}
	switch id {
	case "":
		t, err := c.Runs.Ledger.Thread(c.ctx, thread)
		return render.Through(t.Seq), err
	case "-":
		return 0, nil
	}
	position, err := strconv.ParseInt(id, 10, 64)
	if err != nil {
		return 0, wire.Invalid("Last-Event-ID", "%q is neither the id of an event nor -1", id)
	}
	return render.Position(position), nil
}
