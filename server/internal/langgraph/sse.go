package langgraph

import (
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/gyregraph/gyre/server/internal/events"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/langgraph/render"
	"github.com/gyregraph/gyre/server/internal/runs"
)

// heartbeat is how often a stream shows that it is alive. Clients give up on one
// that misses three.
const heartbeat = 8 * time.Second

// An sse is a response of server-sent events.
type sse struct {
	*call
	beat <-chan time.Time
	text []byte // of the event being written
}

func (c *call) openStream() *sse {
	c.w.Header().Set("X-Accel-Buffering", "no")
	c.start(http.StatusOK, "text/event-stream")
	return &sse{call: c, beat: time.Tick(heartbeat)}
}

// lineBreaks could otherwise pass from a node's name into the framing.
var lineBreaks = strings.NewReplacer("\n", " ", "\r", " ")

// send writes an event, unless it shows a state that is gone.
func (s *sse) send(frame render.Frame) error {
	err := s.encode(frame.Data, func(data [][]byte) error {
		s.text = append(s.text[:0], "event: "...)
		s.text = append(s.text, lineBreaks.Replace(frame.Name)...)
		s.text = append(s.text, "\ndata: "...)
		for _, part := range data {
			if err := s.add(part); err != nil {
				return err
			}
		}
		if frame.Position > 0 {
			s.text = append(s.text, "\nid: "...)
			s.text = strconv.AppendInt(s.text, int64(frame.Position), 10)
		}
		s.text = append(s.text, "\n\n"...)
		return s.write(s.text)
	})
	if errors.Is(err, events.ErrGone) {
		return nil
	}
	return err
}

// add appends a part of an event to its text, or sends both if they are large.
func (s *sse) add(part []byte) error {
	const maxText = 8 << 10
	if len(s.text)+len(part) <= maxText {
		s.text = append(s.text, part...)
		return nil
	}
	err := s.write(s.text, part)
	s.text = s.text[:0]
	return err
}

// pause sends what was written, and waits until there may be more.
func (s *sse) pause(feed *runs.Feed) error {
	for {
		if err := s.flush(); err != nil {
			return err
		}
		if changed, err := feed.Wait(s.ctx, s.beat); changed || err != nil {
			return err
		}
		if err := s.write([]byte(": heartbeat\n\n")); err != nil {
			return err
		}
	}
}

// relay passes a feed's entries to visit as they come, until there is an error,
// which is [runs.ErrEnded] at the end of a run's feed.
func (s *sse) relay(feed *runs.Feed, visit func(*events.Entry) error) error {
	for {
		if err := feed.Read(s.ctx, visit); err != nil {
			return err
		}
		if err := s.pause(feed); err != nil {
			return err
		}
	}
}

// rendering returns a visitor that sends the frames of each entry.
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
func (c *call) lastSeen(feed *runs.Feed) (render.Position, error) {
	id := c.r.Header.Get("Last-Event-ID")
	if id == "" {
		id = c.query.Get("last_event_id")
	}
	switch id {
	case "":
		newest, err := feed.Newest(c.ctx)
		return render.Through(newest), err
	case "-":
		return 0, nil
	}
	position, err := strconv.ParseInt(id, 10, 64)
	if err != nil {
		return 0, fault.Invalid("Last-Event-ID", "%q is neither the id of an event nor -1", id)
	}
	return render.Position(position), nil
}
