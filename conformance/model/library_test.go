package model

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
)

func TestThroughTheLibrary(t *testing.T) {
	eachSequence(t, *sequences, func(t *testing.T, w *witness, d *design) system {
		l := &library{ctx: t.Context(), witness: w, design: d, disk: checkpoint.NewMemory()}
		l.processes = []*process{l.boot(release{}), l.boot(release{})}
		return l
	})
}

// A library is two processes that call Gyre directly, and share a database.
type library struct {
	ctx       context.Context
	witness   *witness
	design    *design
	disk      *checkpoint.Memory
	processes []*process
	next      int

	calls  []*background
	latest int
}

// A background is a call that has been started.
type background struct {
	call
	process *process
	runID   string
	cancel  context.CancelFunc
	ended   atomic.Bool
}

func (l *library) boot(r release) *process {
	p := &process{library: l, release: r}
	p.graph = l.witness.compile(l.design, r, p).JSON()
	return p
}

// pick returns the processes in turn, as a load balancer would.
func (l *library) pick() *process {
	l.next++
	return l.processes[l.next/2%len(l.processes)]
}

func (l *library) start(c call) {
	l.latest++
	runID := fmt.Sprint("run", l.latest)
	if c.answer != nil {
		runID = "" // so that it may go through the inbox
	}
	l.launch(c, l.pick(), runID)
}

func (l *library) launch(c call, p *process, runID string) {
	ctx, cancel := context.WithCancel(l.ctx)
	b := &background{call: c, process: p, runID: runID, cancel: cancel}
	l.calls = append(l.calls, b)
	thread := p.graph.Thread("t").At(c.at)
	options := []gyre.RunOption{gyre.RunID(runID)}
	var input func(*json.RawMessage) gyre.Update
	switch {
	case c.input != "":
		input = must(p.graph.Input(json.RawMessage(c.input)))
	case c.answer != nil:
		options = append(options, gyre.Answer(c.answer.id, c.answer.value))
	case c.wake:
		options = append(options, gyre.Wake())
	}
	go func() {
		defer cancel()
		_, err := thread.Invoke(ctx, input, options...)
		if !p.dead.Load() {
			c.ended(err)
			b.ended.Store(true)
		}
	}()
}

func (l *library) running() bool {
	l.calls = slices.DeleteFunc(l.calls, func(b *background) bool { return b.ended.Load() })
	return len(l.calls) > 0
}

func (l *library) cancel() {
	for _, b := range l.calls {
		b.cancel()
	}
}

// kill ends every process, and starts them again. A call with an id is then
// repeated, as a job's owner would. It reports whether some call was not.
func (l *library) kill() (abandoned bool) {
	l.running()
	interrupted := l.calls
	for _, p := range l.processes {
		p.dead.Store(true)
	}
	l.cancel()
	synctest.Wait()
	l.calls = nil
	for i, p := range l.processes {
		l.processes[i] = l.boot(p.release)
	}
	l.witness.continued()
	for _, b := range interrupted {
		if b.runID == "" {
			abandoned = true
		} else {
			l.launch(b.call, l.pick(), b.runID)
		}
	}
	return abandoned
}

func (l *library) doom(commits int, stored bool) {
	for _, p := range l.processes {
		p.lastCommit.Store(int32(commits))
		p.storesLast.Store(stored)
	}
}

func (l *library) dying() bool {
	return slices.ContainsFunc(l.processes, func(p *process) bool { return p.dead.Load() })
}

func (l *library) deploy(r release, everywhere bool) {
	l.processes[0] = l.boot(r)
	if everywhere {
		l.processes[1] = l.boot(r)
	}
}

func (l *library) thread() *gyre.Thread[json.RawMessage] { return l.pick().graph.Thread("t") }

func (l *library) answer(id string, value any) error { return l.thread().Answer(l.ctx, id, value) }

func (l *library) signal(value any, key string) error {
	return l.thread().Signal(l.ctx, signalName, value, gyre.IdempotencyKey(key))
}

func (l *library) post(update, key string) error {
	g := l.pick().graph
	return g.Thread("t").Post(l.ctx, must(g.Input(json.RawMessage(update))), gyre.IdempotencyKey(key))
}

func (l *library) edit(update string) error {
	g := l.pick().graph
	_, err := g.Thread("t").Edit(l.ctx, must(g.Input(json.RawMessage(update))))
	return err
}

// The first process always has the newest release, and so can read all.
func (l *library) state() (snapshot, error) { return l.processes[0].graph.Thread("t").State(l.ctx) }

func (l *library) history() ([]snapshot, error) {
	return historyOf(l.ctx, l.processes[0].graph.Thread("t"))
}

func historyOf(ctx context.Context, thread *gyre.Thread[json.RawMessage]) (all []snapshot, err error) {
	for s, err := range thread.History(ctx) {
		if err != nil {
			return nil, err
		}
		all = append(all, s)
	}
	return all, nil
}

func (l *library) due() time.Time {
	if threads := must(l.disk.List(l.ctx, checkpoint.Query{})); len(threads) > 0 {
		return threads[0].Due
	}
	return time.Time{}
}

func (l *library) unused() (data []string) {
	for _, item := range must(l.disk.Items(l.ctx, "t")) {
		data = append(data, string(item.Data))
	}
	return data
}

// backUp copies the database. The processes live through a restore, with their caches.
func (l *library) backUp() (restore func()) {
	saved := l.copyOf(l.disk)
	return func() { l.disk = l.copyOf(saved) }
}

func (l *library) copyOf(from *checkpoint.Memory) *checkpoint.Memory {
	to := checkpoint.NewMemory()
	for _, item := range must(from.Items(l.ctx, "t")) {
		must(0, to.Send(l.ctx, "t", item))
	}
	for _, thread := range must(from.List(l.ctx, checkpoint.Query{})) {
		rows := slices.Clone(must(from.Read(l.ctx, "t", math.MaxUint32, math.MaxInt32)).Rows)
		slices.Reverse(rows)
		claim := must(to.Claim(l.ctx, "t")).(checkpoint.InboxClaim)
		must(claim.Items(l.ctx))
		must(0, errors.Join(claim.Append(l.ctx, rows), claim.Release(l.ctx, &thread.Summary)))
	}
	return to
}

// A process is a graph, and its connection to the database.
type process struct {
	*library
	release release
	graph   *gyre.Graph[json.RawMessage]
	mortality
}

var errKilled = errors.New("the process was killed")

// A backup has the epoch of its original, so these report the same one always.
const epoch = 1

func (p *process) Claim(ctx context.Context, thread string) (checkpoint.Claim, error) {
	claim, err := p.disk.Claim(ctx, thread)
	if err != nil {
		return nil, err
	}
	return mortalClaim{claim.(checkpoint.InboxClaim), &p.mortality}, nil
}

func (p *process) Read(ctx context.Context, thread string, before int64, limit int) (checkpoint.Page, error) {
	page, err := p.disk.Read(ctx, thread, before, limit)
	page.Epoch = epoch
	return page, err
}

func (p *process) List(ctx context.Context, q checkpoint.Query) ([]checkpoint.Thread, error) {
	return p.disk.List(ctx, q)
}

func (p *process) Send(ctx context.Context, thread string, item checkpoint.Item) error {
	return p.disk.Send(ctx, thread, item)
}

func (p *process) Items(ctx context.Context, thread string) ([]checkpoint.Item, error) {
	return p.disk.Items(ctx, thread)
}

func (p *process) Sweep(ctx context.Context, before time.Time) error {
	return p.disk.Sweep(ctx, before)
}

type mortalClaim struct {
	checkpoint.InboxClaim
	process *mortality
}

func (c mortalClaim) Thread() checkpoint.Thread {
	thread := c.InboxClaim.Thread()
	thread.Epoch = epoch
	return thread
}

func (c mortalClaim) Append(ctx context.Context, rows []checkpoint.Row) error {
	return c.Commit(ctx, rows, checkpoint.Receipt{})
}

func (c mortalClaim) Commit(ctx context.Context, rows []checkpoint.Row, receipt checkpoint.Receipt) error {
	return c.process.commit(func() error { return c.InboxClaim.Commit(ctx, rows, receipt) })
}

// Release lets the claim of a dead process lapse, which stores no summary.
func (c mortalClaim) Release(ctx context.Context, summary *checkpoint.Summary) error {
	if c.process.dead.Load() {
		summary = nil
	}
	return c.InboxClaim.Release(ctx, summary)
}
