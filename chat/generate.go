package chat

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/uid"
)

// GenerateOp is what [Generate] reports, by pointer, to a run's observer.
type GenerateOp struct {
	Info
	Request Request

	// These are set by the time the observer's end function is called.
	Reply      Message
	FirstChunk time.Time // when the first of its content came, if any did
}

// Generate asks model for one reply. Inside a graph it emits token events: a
// [Delta], [ReasoningDelta], [CallDelta] or [CitationDelta] for each piece, then
// the whole [Message].
//
// With an error comes as much of the reply as arrived, marked Partial. A reply
// that reached a limit on its length is [ErrCutOff], and a refusal [ErrRefusal].
//
// The call goes through the context's interceptors: see [WithInterceptor].
func Generate(ctx context.Context, model Model, req Request) (Message, error) {
	if list := interceptorsOf(ctx); list != nil {
		return list.generate(ctx, model, req)
	}
	req.Messages = req.Messages.Repair()
	observe := gyre.Observed(ctx)
	if observe == nil {
		return generateAndRecord(ctx, model, &req, nil)
	}
	op := &GenerateOp{Info: Describe(model), Request: req}
	ctx, end := observe(ctx, op)
	err := errPanicked
	defer func() { end(err) }()
	op.Reply, err = generateAndRecord(ctx, model, &req, &op.FirstChunk)
	return op.Reply, err
}

var errPanicked = errors.New("the model panicked")

func generate(ctx context.Context, model Model, req *Request, firstChunk *time.Time) (Message, error) {
	a := &assembly{id: uid.New(), firstChunk: firstChunk}
	a.parts = a.firstPart[:0]
	if !req.Quiet {
		a.emit = gyre.Emitter(ctx, gyre.TokenEvents)
	}
	for chunk, err := range model.Stream(ctx, *req) {
		if err == nil {
			err = ctx.Err()
		}
		if err == nil {
			err = a.add(&chunk)
		}
		if err != nil {
			a.err = err
			break
		}
	}
	if a.err == nil {
		a.err = a.verdict(ctx)
	}
	return a.finish(a.err != nil), a.err
}

// verdict says why a stream that ended without an error is still no answer.
func (a *assembly) verdict(ctx context.Context) error {
	r := a.response
	switch {
	case r == nil || r.Finish == "":
		return ctx.Err() // a model may stop on cancellation without saying so
	case r.Finish == FinishLength && a.has(BlockCall):
		return fmt.Errorf("%w: the token limit was reached in a tool call", ErrCutOff)
	case r.Finish == FinishLength && a.has(BlockText):
		return fmt.Errorf("%w: the token limit was reached", ErrCutOff)
	case r.Finish == FinishLength:
		return fmt.Errorf("%w: reasoning used up the token limit before the answer began; raise MaxTokens", ErrCutOff)
	case r.Finish == FinishRefusal && r.Refusal != "":
		return fmt.Errorf("%w: %s", ErrRefusal, r.Refusal)
	case r.Finish == FinishRefusal:
		return fmt.Errorf("%w (%s)", ErrRefusal, r.RawFinish)
	case r.Finish == FinishError:
		return fmt.Errorf("the model gave up on its reply (%s)", r.RawFinish)
	}
	return nil
}
