package server

import (
	"context"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/runs"
)

// A Role says whose threads its holder sees, and what they may do there. The zero
// Role is that of an ordinary user. It has three fields:
//
//   - Name is what [gyre.ForRole] and tool.Approval call the role, and what [gyre.CallerRole] returns.
//   - Over is the prefix of the identities whose threads it reaches, such as "acme/", or
//     [Everyone]. If it is empty, the role applies only to its holder's own threads.
//   - May is what the holder may do on those threads, and in addition on their own.
type Role = runs.Role

// Everyone is the Over of a role that reaches the threads of all users.
const Everyone = runs.Everyone

// A Right is a set of things that a [Role] may do on a thread. Each includes reading.
// Every user has Read, Answer, Write and Delete on their own threads.
type Right = runs.Right

// The rights.
const (
	// Read shows threads with their states, histories, runs and streams.
	Read = runs.MayRead
	// Answer answers the questions that are for the role, or for none.
	Answer = runs.MayAnswer
	// Write does what a user does in a conversation: it sends input and posts, redoes
	// a turn or a reply, cancels runs and changes metadata.
	Write = runs.MayWrite
	// Delete deletes threads and runs, and prunes their history.
	Delete = runs.MayDelete
	// Signal sends signals.
	Signal = runs.MaySignal
	// Edit lifts the rules for users. It edits the state and shows the texts of errors.
	// With Write, it writes any public field or message, overwrites, chooses the next
	// node, replays any step, passes or removes breakpoints and raises limits.
	Edit = runs.MayEdit
)

// Roles has a hook give the role of a user whom [Authenticate] has named, or the zero
// Role if they have none. It is asked whenever that hook is, with the request's context,
// and at each tick of the user's crons. An error refuses the request, or delays the tick.
func Roles(hook func(ctx context.Context, identity string) (Role, error)) Option {
	return func(c *config) { c.roles = hook }
}

// WithRole returns a client for the same user with a role, as [Roles] would give it.
func (c *Client) WithRole(role Role) *Client {
	return c.server.clientOf(runs.Caller{Identity: c.runs.Caller().Identity, Role: role})
}

// A Waiting is a conversation with questions for a role.
type Waiting struct {
	Conversation *Conversation
	// Owner is the identity of the conversation's user.
	Owner string
	// Questions holds only those for the role, oldest first.
	Questions []gyre.Question
}

// Waiting lists up to limit conversations that wait for an answer from the
// caller's role, the one that has waited longest first.
func (c *Client) Waiting(ctx context.Context, limit int) ([]Waiting, error) {
	threads, err := c.runs.Waiting(ctx, "", ledger.Page{Limit: max(limit, 0)})
	var all []Waiting
	for _, t := range threads {
		conversation := &Conversation{client: c, graph: t.Graph, thread: t.ID}
		all = append(all, Waiting{Conversation: conversation, Owner: t.Owner, Questions: t.Questions})
	}
	return all, c.refusal(err)
}
