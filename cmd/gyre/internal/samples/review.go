package samples

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/gyregraph/gyre"
)

type reviewState struct {
	Subject   string `json:"subject" jsonschema:"what the post announces"`
	Draft     string `json:"draft"`
	Drafts    int    `json:"drafts" gyre:"add"`
	Feedback  string `json:"feedback"`
	Accepted  bool   `json:"accepted"`
	Published bool   `json:"published"`
}

type verdict struct {
	Accept   bool   `json:"accept" jsonschema:"publish it as it is"`
	Feedback string `json:"feedback,omitempty" jsonschema:"what the next draft should add"`
}

// newReview returns a loop around a person, with a step that fails every other time.
func newReview(p pace) (*gyre.Graph[reviewState], error) {
	draft := func(ctx context.Context, s *reviewState) (gyre.Update, error) {
		text := fmt.Sprintf("Announcing %s!", s.Subject)
		if s.Feedback != "" {
			text += " Also: " + s.Feedback
		}
		return gyre.Updates{gyre.Set(&s.Draft, text), gyre.Add(&s.Drafts, 1), gyre.Set(&s.Published, false)}, p.wait(ctx, 20)
	}
	review := func(ctx context.Context, s *reviewState) (gyre.Update, error) {
		v, err := gyre.Interrupt[verdict](ctx, "Publish this? "+s.Draft)
		if err != nil {
			return nil, err
		}
		return gyre.Updates{gyre.Set(&s.Accepted, v.Accept), gyre.Set(&s.Feedback, v.Feedback)}, nil
	}
	route := func(s *reviewState) string {
		if s.Accepted {
			return "accepted"
		}
		return "rejected"
	}
	var attempts atomic.Int64
	publish := func(ctx context.Context, s *reviewState) (gyre.Update, error) {
		if attempts.Add(1)%2 == 1 {
			return nil, errors.New("the blog is busy")
		}
		return gyre.Set(&s.Published, true), p.wait(ctx, 15)
	}
	return gyre.New[reviewState]().
		AddNode("draft", draft).
		AddNode("review", review).
		AddNode("publish", publish, gyre.Retry(gyre.RetryPolicy{Attempts: 10, Backoff: 15 * time.Duration(p), Factor: 1})).
		AddEdge(gyre.Start, "draft").
		AddEdge("draft", "review").
		AddSwitch("review", route, map[string]string{"accepted": "publish", "rejected": "draft"}).
		AddEdge("publish", gyre.End).
		Compile(gyre.WithName("review"), gyre.Defaults(func(s *reviewState) { s.Subject = "version 2" }))
}
