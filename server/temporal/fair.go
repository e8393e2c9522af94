package temporal

import (
	"crypto/sha256"
	"encoding/hex"
	"math/rand/v2"
	"sync"
	"time"

	"go.temporal.io/sdk/temporal"
)

// Users share the workers in two ways. Their tasks have a fairness key, by which
// Temporal takes them in turn if it is set up to. And a worker turns away the
// work of a user who fills their share of its slots, so that some stay free.

// userKey stands for an identity in Temporal. It is empty for work that is no user's.
func userKey(identity string) string {
	if identity == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(identity))
	return hex.EncodeToString(sum[:8])
}

func priorityOf(identity string) temporal.Priority {
	return temporal.Priority{FairnessKey: userKey(identity)}
}

// shares counts the slots of one worker that each user fills.
type shares struct {
	limit int

	mu     sync.Mutex
	filled map[string]int
}

// enter takes a slot for a user, unless they have their share.
func (s *shares) enter(user string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if user != "" && s.filled[user] >= s.limit {
		return false
	}
	s.filled[user]++
	return true
}

func (s *shares) leave(user string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.filled[user]--
	if s.filled[user] == 0 {
		delete(s.filled, user)
	}
}

// turnedAway returns when work is to come back. The pause grows, so that a long
// backlog doesn't keep Temporal busy.
func (h hint) turnedAway() hint {
	const first, longest = 500 * time.Millisecond, 30 * time.Second
	pause := min(first<<min(h.Turned, 10), longest)
	h.At = time.Now().Add(pause/2 + rand.N(pause/2))
	h.Due = false
	h.Turned++
	return h
}
