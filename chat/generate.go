package chat

import (
	"context"
	"fmt"

	"github.com/gyregraph/gyre/internal/uid"
)

// GenerateOp is what [Generate] reports, by pointer, to a run's observer.
type GenerateOp struct {
	Info
	Request Request
	Reply   Message // set just before the observer's end function is called
}

// Generate asks model for one reply. Inside a graph it emits each [Delta], and
// then the whole [Message], as token events.
//
// With an error comes as much of the reply as arrived, marked Partial. A reply
// that reached a limit on its length is [ErrCutOff], and a refusal [ErrRefusal].
func Generate(ctx context.Context, model Model, req Request) (Message, error) {
	return generate(ctx, model, &req)
}

func generate(ctx context.Context, model Model, req *Request) (Message, error) {
	a := assembly{id: uid.New()}
	a.parts = a.first[:0]
	model.Stream(ctx, *req)(func(d Delta, err error) bool {
		if err == nil {
			err = ctx.Err()
		}
		if err == nil {
			err = a.add(&d)
		}
		a.err = err
		return err == nil
	})
	if a.err == nil {
		a.err = a.verdict()
	}
	return a.finish(), a.err
}

// verdict says why a reply that arrived in full is still no answer.
func (a *assembly) verdict() error {
	r := a.response
	switch {
	case r == nil:
		return nil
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
