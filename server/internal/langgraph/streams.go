package langgraph

import (
	"errors"
	"maps"
	"net/url"
	"slices"
	"strconv"

	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/langgraph/render"
	"github.com/gyregraph/gyre/server/internal/langgraph/wire"
	"github.com/gyregraph/gyre/server/internal/runs"
)

func (a *API) streamRoutes() []route {
	// Clients filter by namespace themselves, and checkpoint_id is a hint that
	// they expect a server to be free to pass over.
	join := []string{"stream_mode", "cancel_on_disconnect", "last_event_id", "namespace", "checkpoint_id"}
	return []route{
		op("POST /threads/{thread_id}/runs/stream", "Start a run and stream it", (*call).streamRun, "namespace"),
		op("POST /runs/stream", "Start a run without a thread and stream it", (*call).streamRun, "namespace"),
		op("GET /threads/{thread_id}/runs/{run_id}/stream", "Join a run's stream", (*call).joinStream, join...),
		op("GET /runs/{run_id}/stream", "Join the stream of a run without a thread", (*call).joinStream, join...),
		op("GET /threads/{thread_id}/stream", "Stream all of a thread's runs", (*call).streamThread, "stream_mode", "stream_modes", "last_event_id"),
	}
}

func (c *call) streamRun(in *RunCreation) (stream, error) {
	run, err := c.startOne(in, true)
	if err != nil {
		return stream{}, err
	}
	feed, err := c.client.Follow(run)
	if err != nil {
		return stream{}, err
	}
	defer feed.Close()
	return stream{}, c.sendRun(feed, run, selection{after: -1}, in.OnDisconnect == "cancel")
}

func (c *call) joinStream(*none) (stream, error) {
	run, err := c.run()
	if err != nil {
		return stream{}, err
	}
	cancel, err := c.flag("cancel_on_disconnect")
	if err != nil {
		return stream{}, err
	}
	modes := c.words("stream_mode")
	if err := wire.CheckModes(modes); err != nil {
		return stream{}, err
	}
	feed, err := c.client.Follow(run)
	if err != nil {
		return stream{}, err
	}
	defer feed.Close()
	after, err := c.lastSeen(feed)
	if err != nil {
		return stream{}, err
	}
	return stream{}, c.sendRun(feed, run, selection{after: after, modes: modes}, cancel)
}

// A selection is the part of a run's stream that a client wants.
type selection struct {
	after render.Position
	modes []string // none means all that the run has
}

// has reports whether the client gets a frame. It always learns how the run ended.
func (s selection) has(frame render.Frame) bool {
	return frame.Name == "error" || frame.Name == "end" || frame.Position > s.after && render.InModes(frame.Name, s.modes)
}

// sendRun streams a run until it ends. With cancel, a client that hangs up stops it.
func (c *call) sendRun(feed *runs.Feed, run *runs.Run, wanted selection, cancel bool) error {
	c.rejoinAt(run, wanted.after)
	s := c.openStream()
	err := s.relay(feed, rendering(render.NewModes(run.Thread), func(frame render.Frame) error {
		if !wanted.has(frame) {
			return nil
		}
		return s.send(frame)
	}))
	switch {
	case c.hungUp(err):
		return c.abandon(run, cancel)
	case errors.Is(err, runs.ErrEnded):
		return nil
	}
	return err
}

// rejoinAt tells a client where to go on if its stream breaks. Before its first
// event it has no id of its own to send.
func (c *call) rejoinAt(run *runs.Run, after render.Position) {
	query := url.Values{}
	maps.Copy(query, c.query)
	query.Set("last_event_id", strconv.FormatInt(int64(after), 10))
	c.w.Header().Set("Location", c.runPath(run)+"/stream?"+query.Encode())
}

// streamThread streams every run of a thread, each in its own modes.
func (c *call) streamThread(*none) (stream, error) {
	if _, err := c.client.Thread(c.ctx, c.threadID); err != nil {
		return stream{}, err
	}
	modes := slices.Concat(c.words("stream_mode"), c.words("stream_modes"))
	for _, mode := range modes {
		if err := fault.OneOf("stream_mode", mode, "run_modes", "lifecycle", "state_update"); err != nil {
			return stream{}, err
		}
	}
	feed, err := c.client.FollowThread(c.ctx, c.threadID)
	if err != nil {
		return stream{}, err
	}
	defer feed.Close()
	after, err := c.lastSeen(feed)
	if err != nil {
		return stream{}, err
	}
	defer c.whileSignedIn()()
	s := c.openStream()
	return stream{}, s.relay(feed, rendering(render.NewThread(c.threadID, modes), func(frame render.Frame) error {
		if frame.Position <= after {
			return nil
		}
		return s.send(frame)
	}))
}
