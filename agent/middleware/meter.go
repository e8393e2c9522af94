package middleware

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/tally"
	"github.com/gyregraph/gyre/tool"
)

// A meter holds the model calls of one node, which may be parallel, to the limits.
// It journals each, because the node may never finish: if it runs again it gets
// them back, and if a new turn comes instead, that adds them to the state.
type meter struct {
	limits   Limits
	spending *Spending
	report   *UsageReport // nil if the state has none
	turn     Spent        // holds only the IDs of the turn
	journal  *gyre.Journal[charge]
	tally    *tally.Tally // nil unless a server keeps the thread's counts too

	mu       sync.Mutex
	spent    Spent // the state's, with the charges
	underWay int   // calls that have begun and not ended
	charges  gyre.Updates
	closed   bool
}

// A charge is what one model call used.
type charge struct {
	Counts
	Usage Usage `json:"usage,omitzero"`
}

type meteredKey struct{}

// openMeter returns a context whose model calls go through a meter. The meter
// starts with what earlier executions of the node spent.
func (l Limits) openMeter(ctx context.Context, state any, turn Spent) (context.Context, *meter, error) {
	spending, err := agent.Embedded[Spending](state)
	if err != nil {
		return nil, nil, err
	}
	if ctx.Value(meteredKey{}) == spending {
		return nil, nil, errors.New("the middleware Limit is listed twice: give one all the limits")
	}
	journal, earlier, err := gyre.OpenJournal[charge](ctx, "spent")
	if err != nil {
		return nil, nil, err
	}
	m := &meter{limits: l, spending: spending, turn: turn, journal: journal, spent: spending.Spent.plus(turn)}
	m.report, _ = agent.Embedded[UsageReport](state)
	m.charges = gyre.Updates{gyre.Add(&spending.Spent, turn)}
	m.tally, ctx = tally.Take(ctx)
	for _, c := range earlier {
		m.count(c)
	}
	m.countUndone()
	ctx = context.WithValue(ctx, meteredKey{}, spending)
	return chat.WithInterceptor(ctx, m.generate), m, nil
}

// countUndone adds to the thread's counts what a fork or a rollback took out of the state.
func (m *meter) countUndone() {
	undone := Spent{Thread: Counts(m.tally.Missing(tally.Counts(m.spent.Thread)))}
	if undone.Thread != (Counts{}) {
		m.spent = m.spent.plus(undone)
		m.charges = append(m.charges, gyre.Add(&m.spending.Spent, undone))
	}
}

// close returns all that is spent, and the update that adds the charges to the state.
func (m *meter) close() (Spent, gyre.Update) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
	return m.spent, m.charges
}

// generate is the meter's [chat.Interceptor].
func (m *meter) generate(ctx context.Context, model chat.Model, req chat.Request, next chat.GenerateFunc) (chat.Message, error) {
	name := chat.Describe(model).Model
	if err := m.admit(name); err != nil {
		return chat.Message{Role: chat.RoleAssistant, Partial: true}, err
	}
	reply, err := next(ctx, model, req)
	if name == "" && reply.Response != nil {
		name = reply.Response.Model
	}
	var c charge
	if err == nil || begun(&reply) || reply.Usage().Total() > 0 {
		c = m.chargeFor(name, req, &reply)
	}
	if lost := m.settle(c); lost != nil {
		return reply, errors.Join(err, tool.Fatal(lost))
	}
	if err != nil {
		return reply, err
	}
	return reply, m.checkPrice(name)
}

// admit counts a call as under way, unless the limits allow no more. A model that
// does not describe itself has no name until it replies.
func (m *meter) admit(model string) error {
	if model != "" {
		if err := m.checkPrice(model); err != nil {
			return err
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	underWay := Counts{ModelCalls: m.underWay}
	if err := exhausted("thread", m.spent.Thread.plus(underWay), m.limits.Thread); err != nil {
		return err
	}
	if err := exhausted("turn", m.spent.Turn.plus(underWay), m.limits.Turn); err != nil {
		return err
	}
	m.underWay++
	return nil
}

// checkPrice keeps a model without a price from getting around a limit on cost.
func (m *meter) checkPrice(model string) error {
	if _, priced := m.limits.Prices[model]; priced || !m.limits.boundsCost() {
		return nil
	}
	return tool.Fatal(fmt.Errorf("%w: the limit on Cost needs a price for the model %q", ErrLimit, model))
}

func (m *meter) chargeFor(model string, req chat.Request, reply *chat.Message) charge {
	used := reply.Usage()
	needsTokens := m.limits.Turn.Tokens > 0 || m.limits.Thread.Tokens > 0 || len(m.limits.Prices) > 0
	if used.Total() == 0 && needsTokens {
		used = agent.EstimateUsage(req, *reply)
	}
	cost, _ := m.limits.Prices.Cost(model, used)
	c := charge{Counts: Counts{ModelCalls: 1, Tokens: used.Total(), Cost: cost}}
	if m.report != nil {
		c.Usage = Usage{cmp.Or(model, "unknown"): {
			Calls:      1,
			Input:      used.Input,
			Output:     used.Output,
			CacheRead:  used.CacheRead,
			CacheWrite: used.CacheWrite,
			Reasoning:  used.Reasoning,
			Cost:       cost,
		}}
	}
	return c
}

// settle ends a call that was under way. Its charge is zero if it was free.
func (m *meter) settle(c charge) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.underWay--
	if c.ModelCalls == 0 {
		return nil
	}
	update := m.count(c)
	if m.closed { // the call outlived its node, through [gyre.Detach]
		return nil
	}
	return m.journal.Add(c, update)
}

// count adds a charge to what is spent, and returns it as an update of the state.
func (m *meter) count(c charge) gyre.Update {
	more := m.turn
	more.Turn = c.Counts
	more.Thread = c.Counts
	m.spent = m.spent.plus(more)
	m.tally.Raise(tally.Counts(m.spent.Thread))
	update := gyre.Add(&m.spending.Spent, more)
	if m.report != nil {
		update = gyre.Updates{update, gyre.Add(&m.report.Usage, c.Usage)}
	}
	m.charges = append(m.charges, update)
	return update
}
