package gate

import (
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/gyregraph/gyre/server/internal/fault"
)

// burstTime is how much of their rate a user may save up and spend at once.
const burstTime = 10 * time.Second

// callers counts the requests of the users who have lately made any.
type callers struct {
	mu        sync.Mutex
	all       map[string]*activity
	lastSweep time.Time
}

type activity struct {
	open    int
	limiter *rate.Limiter
	last    time.Time
}

// Spend counts a request toward a user's rate, for a connection that carries many.
func (g *Gate) Spend(identity string) error {
	done, err := g.throttle(identity)
	if err == nil {
		done()
	}
	return err
}

// throttle counts one request of a user as open until done is called, or refuses it.
func (g *Gate) throttle(identity string) (done func(), err error) {
	if identity == "" {
		return func() {}, nil
	}
	c := &g.callers
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	c.sweep(now)
	a := c.all[identity]
	if a == nil {
		a = &activity{limiter: rate.NewLimiter(rate.Limit(g.UserRate), g.UserRate*int(burstTime.Seconds()))}
		c.all[identity] = a
	}
	a.last = now
	if a.open >= g.UserRequests {
		return nil, fault.New(fault.KindOverloaded, "you have reached your limit of %d open requests", g.UserRequests)
	}
	if !a.limiter.AllowN(now, 1) {
		return nil, fault.New(fault.KindOverloaded, "you have passed your limit of %d requests a second", g.UserRate)
	}
	a.open++
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		a.open--
	}, nil
}

// sweep now and then forgets the users who have their whole burst again.
func (c *callers) sweep(now time.Time) {
	if c.all == nil {
		c.all = map[string]*activity{}
	}
	if now.Sub(c.lastSweep) < burstTime {
		return
	}
	c.lastSweep = now
	for identity, a := range c.all {
		if a.open == 0 && now.Sub(a.last) > burstTime {
			delete(c.all, identity)
		}
	}
}
