package model

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gyregraph/gyre"
)

var (
	sequences   = flag.Int("sequences", 300, "how many sequences to run")
	maxFailures = flag.Int("failures", 1, "after how many failed sequences to stop")
	firstSeed   = flag.Int("first", 0, "the seed of the first sequence")
)

type snapshot = gyre.Snapshot[json.RawMessage]

// A system is one thread of a deployed graph. It runs in a synctest bubble.
type system interface {
	// start begins a call, and running reports whether any is under way.
	start(call)
	running() bool
	cancel()

	answer(id string, value any) error
	signal(value any, key string) error
	post(update, key string) error
	edit(update string) error

	state() (snapshot, error)
	history() ([]snapshot, error)
	// due returns when the thread is to be woken, and unused what its inbox holds.
	due() time.Time
	unused() []string

	// kill restarts all processes, and reports whether a call was left for nobody to repeat.
	kill() (abandoned bool)
	// doom makes a process die at its n-th commit from now, and dying reports whether one has.
	doom(n int, stored bool)
	dying() bool
	deploy(r release, everywhere bool)
	backUp() (restore func())
}

// A selfWaking system wakes its thread unasked, and tells how each such run ended.
type selfWaking interface{ onWake(ended func(error)) }

// A call is a run: with input, with an answer, a wake, or else one that continues.
type call struct {
	input  string
	answer *answer
	wake   bool
	at     string
	ended  func(error)
}

type answer struct {
	id    string
	value any
}

func eachSequence(t *testing.T, n int, open func(*testing.T, *witness, *design) system) {
	failures := 0
	for seed := *firstSeed; seed < *firstSeed+n && failures < *maxFailures; seed++ {
		s := &sequence{rand: rand.New(rand.NewPCG(uint64(seed), 13)), witness: newWitness(), promises: map[string]promise{}}
		s.design = generate(s.rand, 0)
		synctest.Test(t, func(t *testing.T) {
			s.system = open(t, s.witness, s.design)
			if waker, ok := s.system.(selfWaking); ok {
				waker.onWake(s.ending("a run of its own", nil))
			}
			s.play()
		})
		if len(s.faults) > 0 {
			failures++
			t.Errorf("seed %d: %s\ngraph: %s\n%s", seed, strings.Join(s.faults, "\n"), s.design, strings.Join(s.log, "\n"))
		}
	}
}

func (d *design) String() string { return fmt.Sprintf("%+v", d.layers) }

func (n nodeDesign) String() string {
	switch {
	case n.subgraph != nil:
		return "subgraph" + n.subgraph.String()
	case n.agent:
		return "agent"
	}
	return fmt.Sprintf("%d sends, reads %t: %v", n.sends, n.readsPosts, n.script)
}

// A promise is something that the system has acknowledged.
type promise struct {
	kind     string // answer, signal, post or message
	id       string // of the question that was answered
	question string
	// disturbed is set if work that had it may have been dropped since, at someone's wish.
	disturbed bool
	// forked is set if the thread has since gone back, and left its later checkpoints behind.
	forked bool
	// replaced is set if a new turn has come since.
	replaced bool
	// reworded is set if a release may have changed the question since it was shown.
	reworded bool
}

// A sequence plays random events on a system.
type sequence struct {
	*witness
	rand   *rand.Rand
	design *design
	system system
	log    []string

	tokens   int
	promises map[string]promise
	shown    []gyre.Question // all so far, since people answer from stale pages too
	release  release
	mixed    bool // two releases are running
	// stalled is set while the thread may wait for someone to continue it.
	stalled bool
	restore func()
}

func (s *sequence) play() {
	events := []func(){
		s.turn, s.proceed, s.wake, s.wake, s.wake, s.answer, s.answer, s.answer, s.answerByCall, s.signal, s.signal, s.post, s.post,
		s.edit, s.fork, s.cancel, s.jump, s.jump, s.jump, s.kill, s.doom, s.outage, s.deploy, s.backUp,
	}
	if s.rand.IntN(4) > 0 {
		s.turn()
		s.settle()
	}
	for range 4 + s.rand.IntN(16) {
		events[s.rand.IntN(len(events))]()
		s.settle()
	}
	if s.drain() {
		s.checkPromises()
	}
	s.system.cancel()
	synctest.Wait()
}

func (s *sequence) note(format string, args ...any) {
	s.with(func() { s.log = append(s.log, time.Now().Format("15:04 ")+fmt.Sprintf(format, args...)) })
}

func (s *sequence) failf(format string, args ...any) { s.with(func() { s.fault(format, args...) }) }

func (s *sequence) token(kind string) string {
	s.tokens++
	return fmt.Sprintf("%s-%d;", kind, s.tokens)
}

// settle lets everything get as far as it can without the clock, and looks at the thread.
func (s *sequence) settle() {
	for synctest.Wait(); s.system.dying(); synctest.Wait() {
		s.kill()
	}
	head, err := s.system.state()
	if err != nil {
		s.failf("reading the thread: %v", err)
	}
	s.shown = append(s.shown, head.Questions...)
	// A process that dies before it releases the thread leaves it to whoever repeats its call.
	if due := s.system.due(); !s.system.running() && !s.isStalled() && !head.Due.IsZero() && head.Due.After(time.Now()) && (due.IsZero() || due.After(head.Due)) {
		s.failf("the thread has a deadline at %v, but is due at %v", head.Due, due)
	}
}

func (s *sequence) isStalled() (stalled bool) {
	s.with(func() { stalled = s.stalled })
	return stalled
}

// disturb notes that unfinished work may now be left lying, and later be dropped.
func (s *sequence) disturb() {
	s.with(func() {
		s.stalled = true
		s.amend(func(p *promise) { p.disturbed = true })
	})
}

func (s *sequence) amend(change func(*promise)) {
	for token, p := range s.promises {
		change(&p)
		s.promises[token] = p
	}
}

func (s *sequence) promise(token string, p promise) {
	s.with(func() {
		p.disturbed = s.stalled
		p.reworded = s.release.wording > 0
		s.promises[token] = p
	})
}

// accepted reports whether err is nil. Any other error must be one that says why.
func (s *sequence) accepted(what string, err error) bool {
	s.note("%s: %v", what, err)
	for _, known := range []error{nil, errKilled, gyre.ErrBusy, gyre.ErrNoQuestion, gyre.ErrIncompatible, gyre.ErrNotFound, gyre.ErrAmbiguous} {
		if errors.Is(err, known) {
			return err == nil
		}
	}
	s.failf("%s: %v", what, err)
	return false
}

func (s *sequence) start(what string, c call) {
	s.note("%s begins", what)
	c.ended = s.ending(what, c.ended)
	s.system.start(c)
}

// ending returns what judges the end of a call, and then calls taken, unless nil, if it did its work.
func (s *sequence) ending(what string, taken func(error)) func(error) {
	return func(err error) {
		_, paused := errors.AsType[*gyre.Paused](err)
		stopped := err != nil && strings.Contains(err.Error(), errDown.Error()) || errors.Is(err, context.Canceled)
		if stopped || errors.Is(err, gyre.ErrIncompatible) {
			s.disturb()
		}
		if paused || stopped {
			s.note("%s ends: %v", what, err)
		} else if !s.accepted(what+" ends", err) {
			return
		}
		if taken != nil && !stopped {
			taken(err)
		}
	}
}

func (s *sequence) update(token string) string {
	if s.design.hasAgent {
		return fmt.Sprintf(`{"messages":[{"role":"user","content":%q}]}`, token)
	}
	return fmt.Sprintf(`{"posts":[%q]}`, token)
}

func (s *sequence) turn() {
	s.with(func() { s.amend(func(p *promise) { p.replaced = true }) })
	s.start("a turn", call{input: s.update(s.token("input"))})
}

func (s *sequence) proceed() {
	if !s.system.running() {
		s.continued()
	}
	s.start("continuing", call{})
}

func (s *sequence) wake() {
	if due := s.system.due(); !due.IsZero() && !due.After(time.Now()) && !s.system.running() {
		s.start("waking", call{wake: true})
	}
}

// pickQuestion mostly picks a recent one, and returns an answer to it.
func (s *sequence) pickQuestion() (token string, p promise, a *answer) {
	if len(s.shown) == 0 {
		return "", p, nil
	}
	return s.answerTo(s.shown[len(s.shown)-1-s.rand.IntN(min(len(s.shown), 4))])
}

func (s *sequence) answerTo(q gyre.Question) (token string, p promise, a *answer) {
	token, p = s.token("answer"), promise{kind: "answer", id: q.ID}
	if json.Unmarshal(q.Value, &p.question) != nil {
		return token, p, &answer{q.ID, map[string]string{"decision": "approve", "reason": token}}
	}
	return token, p, &answer{q.ID, reply{Token: token, To: p.question}}
}

func (s *sequence) answer() {
	if token, p, a := s.pickQuestion(); a != nil && s.accepted(token+" "+a.id, s.system.answer(a.id, a.value)) {
		s.promise(token, p)
	}
}

func (s *sequence) answerByCall() {
	token, p, a := s.pickQuestion()
	if a == nil {
		return
	}
	if !s.system.running() {
		s.continued()
	}
	s.start(token+" by a call", call{answer: a, ended: func(error) { s.promise(token, p) }})
}

func (s *sequence) signal() {
	token := s.token("signal")
	for range 1 + s.rand.IntN(2) {
		if s.accepted(token, s.system.signal(reply{Token: token}, token)) {
			s.promise(token, promise{kind: "signal"})
		}
		synctest.Wait()
	}
}

func (s *sequence) post() {
	token := s.token("post")
	for range 1 + s.rand.IntN(2) {
		if s.accepted(token, s.system.post(s.update(token), token)) {
			s.promise(token, promise{kind: "post"})
		}
		synctest.Wait()
	}
}

func (s *sequence) edit() {
	before, _ := s.system.state()
	err := s.system.edit(fmt.Sprintf(`{"note":%q}`, s.token("edit")))
	if errors.Is(err, errKilled) { // it may have been stored all the same
		s.disturb()
	}
	if !s.accepted("an edit", err) {
		return
	}
	// An edit replaces tasks, which then wait to be continued. Timers are the exception.
	after, _ := s.system.state()
	sameStep := slices.Equal(before.Next, after.Next) && !s.isStalled()
	if sameStep && before.Due.After(time.Now()) && after.Due.IsZero() {
		s.failf("an edit lost the timer of %q", before.Next)
	}
	s.disturb()
}

func (s *sequence) fork() {
	history, _ := s.system.history()
	if len(history) == 0 || s.system.running() {
		return
	}
	s.with(func() { s.amend(func(p *promise) { p.forked = true }) })
	s.start("a fork", call{at: history[s.rand.IntN(len(history))].ID})
}

func (s *sequence) cancel() {
	if s.system.running() {
		s.note("a cancel")
		s.disturb()
		s.system.cancel()
	}
}

func (s *sequence) jump() {
	d := time.Duration(1+s.rand.IntN(6)) * 45 * time.Second
	s.note("%v pass", d)
	time.Sleep(d)
}

func (s *sequence) kill() {
	s.note("a kill")
	if s.system.kill() {
		s.disturb()
	}
}

func (s *sequence) doom() { s.system.doom(1+s.rand.IntN(5), s.rand.IntN(2) == 0) }

func (s *sequence) outage() {
	s.with(func() { s.down = !s.down })
	s.note("the service is down: %t", s.isDown())
}

func (s *sequence) deploy() {
	if s.system.running() {
		return
	}
	s.with(func() {
		switch s.rand.IntN(3) {
		case 0:
			s.release.wording++
			s.amend(func(p *promise) { p.reworded = true })
		case 1:
			s.release.renamed = true
		default:
			s.release.version++
		}
	})
	s.mixed = s.rand.IntN(2) == 0
	s.note("the release %+v, beside the last: %t", s.release, s.mixed)
	s.system.deploy(s.release, !s.mixed)
}

func (s *sequence) backUp() {
	if s.system.running() {
		return
	}
	if s.restore != nil {
		s.note("a restore")
		s.restore()
		s.restore = nil
		return
	}
	s.note("a backup")
	restore, facts, promises, stalled := s.system.backUp(), s.clone(), maps.Clone(s.promises), s.stalled
	s.restore = func() {
		restore()
		s.facts, s.promises, s.stalled = facts, promises, stalled
		s.amend(func(p *promise) { p.reworded = s.release.wording > 0 })
	}
}

// drain gives the thread all that it waits for. That must bring it to its end,
// with nobody continuing it unless its work was stopped.
func (s *sequence) drain() (ended bool) {
	s.note("draining")
	s.with(func() { s.down = false })
	s.system.doom(0, false)
	for s.system.running() {
		time.Sleep(time.Minute)
		s.settle()
	}
	s.system.deploy(s.release, true)
	for range 500 {
		head, _ := s.system.state()
		due := s.system.due()
		switch {
		case s.system.running():
			time.Sleep(time.Minute)
		case s.needsOldRelease():
			return false
		case !due.IsZero() && !due.After(time.Now()):
			s.drainBy(call{wake: true})
		case len(head.Questions) > 0:
			token, p, a := s.answerTo(head.Questions[0])
			if s.accepted(token, s.system.answer(a.id, a.value)) {
				s.promise(token, p)
			} else {
				s.drainBy(call{})
			}
		case len(head.Signals) > 0:
			s.signal()
		case !due.IsZero():
			time.Sleep(time.Until(due))
		case len(head.Next) == 0 && !s.hasUnusedPosts(head):
			return true
		case s.isStalled():
			s.drainBy(call{})
		default:
			s.failf("the thread waits at %q, and nothing could wake it", head.Next)
			return false
		}
		s.settle()
	}
	s.failf("the thread does not come to an end")
	return false
}

// needsOldRelease reports whether the last call was refused for a step that an upgrade cannot convert.
func (s *sequence) needsOldRelease() bool {
	last := s.log[len(s.log)-1]
	return strings.Contains(last, "draining") && strings.Contains(last, "cannot be upgraded")
}

func (s *sequence) hasUnusedPosts(head snapshot) bool {
	return head.ID != "" && slices.ContainsFunc(s.system.unused(), func(item string) bool { return strings.Contains(item, "post-") })
}

func (s *sequence) drainBy(c call) {
	if !c.wake {
		s.continued()
	}
	s.start(fmt.Sprint("draining, by a wake: ", c.wake), c)
}

func (s *sequence) checkPromises() {
	history, err := s.system.history()
	if err != nil {
		s.failf("reading the history: %v", err)
	}
	unused := strings.Join(s.system.unused(), "\n")
	for token, p := range s.promises {
		_, read := s.readers[token]
		switch waiting := strings.Contains(unused, token); p.kind {
		case "answer":
			s.checkAnswer(token, p, read, history)
		case "signal":
			// A task may hold a signal while it asks an earlier question anew, and be dropped then.
			dropped := p.disturbed || p.reworded && (p.forked || p.replaced)
			if read == waiting && (read || !dropped) {
				s.failf("%s was read: %t, and is in the inbox: %t", token, read, waiting)
			}
		case "post":
			if len(history) > 0 {
				s.checkPost(token, p, history)
			}
		}
	}
}

func (s *sequence) checkAnswer(token string, p promise, read bool, history []snapshot) {
	if s.timedOut[p.question] && !p.reworded { // else it may have been asked anew, and then as before
		s.failf("%s was accepted, but its question got the fallback", token)
	}
	recorded := slices.ContainsFunc(history, func(at snapshot) bool {
		return slices.ContainsFunc(at.Answered, func(a gyre.AnsweredQuestion) bool {
			return a.ID == p.id && strings.Contains(string(a.Answer), token)
		})
	})
	isApproval := p.question == ""
	if !read && !isApproval && !p.reworded && (!recorded || !p.disturbed) {
		s.failf("%s was accepted, but never read (it is in the history: %t)", token, recorded)
	}
}

func (s *sequence) checkPost(token string, p promise, history []snapshot) {
	counts := map[string]int{}
	for _, at := range history {
		counts[at.ID] = strings.Count(string(at.State), token)
	}
	applied := 0
	for _, at := range history {
		applied += max(0, counts[at.ID]-counts[at.Parent])
	}
	atHead := counts[history[0].ID]
	if applied > 1 || atHead > 1 || atHead == 0 && !p.forked {
		s.failf("%s was applied %d times, and the head has it %d times", token, applied, atHead)
	}
	if s.design.hasAgent && atHead == 1 && !s.seen[token] && !p.forked && !p.disturbed {
		s.failf("the conversation shows %s, which the model never read", token)
	}
}
