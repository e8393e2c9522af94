package api

import (
	"cmp"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strconv"

	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/events"
	"github.com/gyregraph/gyre/server/internal/render"
	"github.com/gyregraph/gyre/server/internal/runs"
	"github.com/gyregraph/gyre/server/internal/wire"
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
	o, err := c.order(in)
	if err != nil {
		return stream{}, err
	}
	o.Request.Live = true
	watcher := c.Runs.Watch(o.Thread)
	defer watcher.Close()
	run, err := c.accept(o)
	if err != nil {
		return stream{}, err
	}
	c.rejoinAt(&run, -1)
	return stream{}, c.openStream(watcher).follow(&run, 0, nil, in.OnDisconnect == "cancel")
}

func (c *call) joinStream(*none) (stream, error) {
	run, runErr := c.run()
	cancel, cancelErr := c.flag("cancel_on_disconnect")
	modes := c.words("stream_mode")
	if err := cmp.Or(runErr, cancelErr, wire.CheckModes(modes)); err != nil {
		return stream{}, err
	}
	watcher := c.Runs.Watch(run.Thread)
	defer watcher.Close()
	after, err := c.lastSeen(run.Thread)
	if err := cmp.Or(err, c.Runs.Refresh(c.ctx, &run)); err != nil {
		return stream{}, err
	}
	c.rejoinAt(&run, after)
	return stream{}, c.openStream(watcher).follow(&run, after, modes, cancel)
}

// rejoinAt tells a client where to go on if its stream breaks. Before its first
// event it has no id of its own to send.
func (c *call) rejoinAt(run *ledger.Run, after render.Position) {
	query := url.Values{}
	maps.Copy(query, c.query)
	query.Set("last_event_id", strconv.FormatInt(int64(after), 10))
	c.w.Header().Set("Location", c.runPath(run)+"/stream?"+query.Encode())
}

var errEnded = errors.New("the run's stream has ended")

// follow streams a run's events after a position until it ends.
func (s *sse) follow(run *ledger.Run, after render.Position, modes []string, cancel bool) error {
	err := s.relay(run, rendering(render.NewModes(run.Thread), func(frame render.Frame) error {
		switch {
		case frame.Name == "end":
			return cmp.Or(s.send(frame), errEnded)
		case frame.Position > after && render.InModes(frame.Name, modes), frame.Name == "error":
			return s.send(frame)
		}
		return nil
	}))
	switch {
	case errors.Is(err, errEnded):
		return nil
	case s.hungUp(err):
		return s.abandon(run, cancel)
	case err != nil:
		return err
	}
	// The run never began, or its events are no longer kept.
	for _, frame := range render.Ending(run.ID, runs.OutcomeOf(run), 0) {
		frame.Position = 0
		err = cmp.Or(err, s.send(frame))
	}
	return err
}

// relay passes a run's entries to visit as they are stored. It returns nil if
// the run has ended and there are no more.
func (s *sse) relay(run *ledger.Run, visit func(*events.Entry) error) error {
	for run.Attempt == 0 && run.Status.Active() {
		if err := s.pause(); err != nil {
			return err
		}
		if err := s.Runs.Refresh(s.ctx, run); err != nil {
			return err
		}
	}
	reader := s.Runs.Events(s.ctx, ledger.BatchFilter{Owner: s.owner, Thread: run.Thread, Run: run.ID, After: run.After})
	for {
		found, err := reader.Read(s.ctx, visit)
		if err != nil || !run.Status.Active() {
			return err
		}
		if !found {
			err = s.Runs.Refresh(s.ctx, run)
		}
		if err == nil && run.Status.Active() {
			err = s.pause()
		}
		if err != nil {
			return err
		}
	}
}

// streamThread streams every run of a thread, each in its own modes.
func (c *call) streamThread(*none) (stream, error) {
	modes := slices.Concat(c.words("stream_mode"), c.words("stream_modes"))
	_, err := c.thread()
	for _, mode := range modes {
		err = cmp.Or(err, wire.OneOf("stream_mode", mode, "run_modes", "lifecycle", "state_update"))
	}
	if err != nil {
		return stream{}, err
	}
	defer c.whileSignedIn()()
	watcher := c.Runs.Watch(c.threadID)
	defer watcher.Close()
	after, err := c.lastSeen(c.threadID)
	if err != nil {
		return stream{}, err
	}
	s := c.openStream(watcher)
	return stream{}, c.tail(render.NewThread(c.threadID, modes), func(frame render.Frame) error {
		if frame.Position <= after {
			return nil
		}
		return s.send(frame)
	}, s.pause)
}
