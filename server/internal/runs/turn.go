package runs

import (
	"cmp"
	"context"
	"errors"
	"maps"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/catalog"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/rawjson"
)

// A turn is all the runs from one input to the next. It keeps its assistant and
// its settings, unless the caller of a later run gives others.
type turn struct {
	Request // of its latest run
	graph   string
}

// sequel returns the stored request that continues this one's thread when it is
// due: the same settings, and nothing to write.
func (r *Request) sequel() ([]byte, error) {
	return codec.Marshal(&Request{
		Assistant:   r.Assistant,
		Settings:    r.Settings,
		Config:      r.Config,
		Metadata:    r.Metadata,
		BreakBefore: r.BreakBefore,
		BreakAfter:  r.BreakAfter,
		Bounded:     r.Bounded,
		WhenBusy:    Enqueue,
		Webhook:     r.Webhook,
		TaskEvents:  r.TaskEvents,
		Timer:       true,
		Extra:       r.Extra,
	})
}

// turnOf returns the turn that an order continues, answers or forks, or nil if it begins one.
func (c *Client) turnOf(ctx context.Context, o *Order) (*turn, error) {
	if !rawjson.Absent(o.Request.Input) || o.Thread == "" {
		return nil, nil //nolint:nilnil // as documented
	}
	t, err := c.thread(ctx, reading, o.Thread)
	if fault.Is(err) || err == nil && t.Graph == "" {
		return nil, nil //nolint:nilnil // it is refused later, for what it lacks
	}
	if err != nil {
		return nil, err
	}
	earlier, err := c.service.requestAt(ctx, t, o.Request.Checkpoint)
	if err != nil {
		return nil, err
	}
	continued := &turn{Request: *earlier, graph: t.Graph}
	if continued.Assistant == "" {
		o.Request.Assistant = cmp.Or(o.Request.Assistant, t.Assistant)
	}
	return continued, nil
}

// requestAt returns the request of the run that saved a checkpoint. Without such
// a run or checkpoint, it returns the thread's sequel, which may be empty.
func (s *Service) requestAt(ctx context.Context, t *ledger.Thread, checkpoint string) (*Request, error) {
	stored := t.Sequel
	if checkpoint != "" {
		at, err := s.snapshot(ctx, t, checkpoint)
		if err != nil {
			return nil, err
		}
		run, err := s.ledger.Run(ctx, at.RunID)
		if err != nil && !errors.Is(err, ledger.ErrNotFound) {
			return nil, err
		}
		if run.Thread == t.ID {
			stored = run.Request
		}
	}
	request, _ := decodeRequest(stored) // one that is missing or damaged has no settings
	return &request, nil
}

// adoptTurn makes a request's assistant and settings those of a locked thread.
func adoptTurn(t *ledger.Thread, r *Request) (err error) {
	if r.Assistant == "" {
		return nil
	}
	t.Assistant = r.Assistant
	t.Sequel, err = r.sequel()
	return err
}

// assistantFor finds the assistant that a request names. Clients must name
// something, so within a turn the name of its graph stands for its assistant.
func (c *Client) assistantFor(ctx context.Context, name string, continued *turn) (catalog.Assistant, error) {
	if continued == nil && name == "" {
		return catalog.Assistant{}, fault.Invalid("Assistant", "is required")
	}
	if continued == nil {
		return c.Assistant(ctx, name)
	}
	keeps := name == "" || name == continued.graph || name == continued.Assistant
	if keeps && continued.Assistant != "" {
		// It may have changed or gone since, but the turn has all that it said.
		return catalog.Assistant{ID: continued.Assistant, Definition: catalog.Definition{Graph: continued.graph}}, nil
	}
	return c.Assistant(ctx, cmp.Or(name, continued.graph))
}

// inherit fills in the settings and limits that r leaves open from an earlier run of its turn.
func (r *Request) inherit(earlier *Request) {
	kept := maps.Clone(earlier.Settings)
	for name := range r.Config.Defaults {
		delete(kept, name) // or it would outrank the new value
	}
	r.Settings = rawjson.Merge(kept, r.Settings)
	config := earlier.Config
	if r.Config.Tags != nil {
		config.Tags = nil
	}
	r.Config = r.Config.Over(config)
}
