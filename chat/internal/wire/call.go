package wire

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"iter"
	"net/http"
	"slices"
	"strings"

	"github.com/gyregraph/gyre/chat"
)

// maxResumptions bounds the requests that one reply may be spread over.
const maxResumptions = 20

// An Adapter translates between Gyre and one API.
type Adapter interface {
	// Post returns the request for a conversation, which it may change.
	Post(v *Conversation) Post

	// Reader returns a function that reads one response. It is given the data of
	// each event, or the whole body of a server that does not stream.
	Reader() func(r *Reply, data []byte) error
}

// A Checker is an adapter that can tell beforehand that a request will go wrong.
type Checker interface {
	Check(ctx context.Context, v *Conversation) error
}

// A call gets one reply, with as many requests as that takes.
type call struct {
	negotiation
	client  *Client
	adapter Adapter
	req     chat.Request
	reply   Reply

	fitted  *Conversation
	request *request
	sent    []uint64 // the hashes of the bodies that were refused

	earlier  chat.Messages // those before the user's latest, as the caller gave them
	searched bool          // they have been searched for what a filter refuses, or must not be

	retries     int
	resumptions int
	resumed     Resumption // all that the server needs to go on
}

// Stream asks for a reply and yields it.
func (c *Client) Stream(ctx context.Context, req chat.Request, adapter Adapter) iter.Seq2[chat.Chunk, error] {
	return func(yield func(chat.Chunk, error) bool) {
		k := c.newCall(req, adapter, yield)
		k.recallFiltered()
		err := k.run(ctx)
		if k.reply.opened {
			k.reply.send(chat.Chunk{Response: k.reply.total()})
		}
		if err != nil && !k.reply.left {
			yield(chat.Chunk{}, err)
		}
	}
}

func (c *Client) newCall(req chat.Request, adapter Adapter, yield func(chat.Chunk, error) bool) *call {
	req.Messages = req.Messages.Repair() // for callers of Stream that bypass Generate
	k := &call{negotiation: c.negotiate(), client: c, adapter: adapter, req: req}
	k.earlier = req.Messages[:earlierTurns(req.Messages)]
	k.reply = Reply{yield: yield, Profile: &k.Profile}
	return k
}

func (k *call) run(ctx context.Context) error {
	if err := k.prepare(); err != nil {
		return err
	}
	defer func() { k.request.body.release() }()
	if checker, ok := k.adapter.(Checker); ok {
		if err := checker.Check(ctx, k.fitted); err != nil {
			return err
		}
	}
	for {
		err := k.attempt(ctx)
		switch {
		case k.reply.left:
			return nil
		case k.wasFiltered(err) && k.omitFiltered(ctx):
			k.reply.unsign()
			err = k.prepare()
		case err == nil:
			return nil
		default:
			err = k.recover(ctx, err)
		}
		if err != nil {
			return err
		}
	}
}

// prepare fits and encodes the request on the present terms.
func (k *call) prepare() error {
	fitted, err := k.client.fit(k.req, &k.terms)
	if err != nil {
		return fmt.Errorf("%s: %w", k.client.info.Provider, err)
	}
	if len(k.resumed.Blocks) > 0 {
		fitted.Messages = append(fitted.Messages, chat.Message{Role: chat.RoleAssistant, Blocks: k.resumed.Blocks})
	}
	post := k.adapter.Post(fitted)
	for name, value := range k.resumed.Members {
		post.Body[name] = value
	}
	request, err := k.client.encode(post, k.req.Options)
	if err != nil {
		return fmt.Errorf("%s: %w", k.client.info.Provider, err)
	}
	if k.request != nil {
		k.request.body.release()
	}
	k.fitted = fitted
	k.request = request
	return nil
}

// attempt sends the request once, and reads the response into the reply.
func (k *call) attempt(ctx context.Context) error {
	r := &k.reply
	r.prepare()
	x, err := k.client.open(ctx, k.request)
	if err != nil {
		return err
	}
	defer x.close()
	r.open(x, k.fitted)
	err = k.read(x)
	r.endCalls()

	switch {
	case r.failure != nil:
		return r.failure
	case err != nil:
		return err
	case r.Finish == "":
		return errBrokeOff{x.unavailable(fmt.Errorf("the response (%s) ended before the reply did", x.response.Header.Get("Content-Type")))}
	}
	k.succeeded(k.fitted)
	return k.verdict()
}

func (k *call) read(x *exchange) error {
	r := &k.reply
	read := k.adapter.Reader()
	for data, err := range x.events {
		if err != nil {
			return x.broken(err)
		}
		if data == nil {
			// A model may think for long, or hold back a call until it is whole.
			// In the middle of its text it has no such excuse.
			if !r.writing {
				x.ping()
			}
			continue
		}
		x.progress()
		r.writing = false
		if err := read(r, data); err != nil {
			return errBrokeOff{x.unavailable(fmt.Errorf("unreadable response: %w", err))}
		}
		if r.left {
			break
		}
		if r.Done {
			x.drain()
			break
		}
	}
	return nil
}

// errBrokeOff marks a response that stopped short without the server's saying
// why. It has not asked to be left alone, so another try need not wait.
type errBrokeOff struct{ error }

func (e errBrokeOff) Unwrap() error { return e.error }

// The ways in which a response can end without the reply's being over.
var (
	errUnfinished = errors.New("the reply is unfinished")
	errMalformed  = errors.New("the model wrote a malformed call")
	errEmpty      = errors.New("the reply was empty")
)

// verdict says why a response that ended as the API has it is still no answer.
// A reply that was cut off or refused is left for Generate to report.
func (k *call) verdict() error {
	r := &k.reply
	failure := func(kind error, message string) *chat.Error {
		return &chat.Error{Kind: kind, Provider: k.client.info.Provider, Status: http.StatusOK, Code: r.RawFinish, Message: message}
	}
	switch {
	case k.Truncates && r.Usage.Input > 0 && r.Usage.Input < fewestTokens(k.fitted):
		r.Finish = chat.FinishError
		return failure(chat.ErrContextLength, fmt.Sprintf("the server kept only %d tokens of it", r.Usage.Input))
	case k.HidesCutOff && r.Finish == chat.FinishStop && k.req.MaxTokens > 0 && r.Usage.Output >= k.req.MaxTokens:
		r.Finish = chat.FinishLength
	case r.Resume != nil:
		return errUnfinished
	case errors.Is(r.ending, errMalformed):
		return errMalformed
	case errors.Is(r.ending, chat.ErrContextLength):
		return fmt.Errorf("%w: %w", chat.ErrCutOff, failure(r.ending, "it filled the context"))
	case r.ending != nil && r.Finish == chat.FinishError:
		return failure(r.ending, "it stopped midway")
	case r.Finish == chat.FinishStop && !r.answered:
		return errEmpty
	}
	return nil
}

// fewestTokens returns a count that no tokenizer gets a conversation below.
// Hardly a token spans two words, and a fifth is allowed for those that do.
func fewestTokens(v *Conversation) int {
	count := 0
	for range strings.FieldsSeq(v.System) {
		count++
	}
	for i := range v.Messages {
		for range strings.FieldsSeq(v.Messages[i].Text()) {
			count++
		}
	}
	return count * 4 / 5
}

// recover readies the next request after one that ended with err. It returns
// the error to give up with if there is none to make.
func (k *call) recover(ctx context.Context, err error) error {
	r := &k.reply
	switch {
	case errors.Is(err, errUnfinished):
		return k.resume()
	case errors.Is(err, errMalformed):
		return k.askAgain(err, "That tool call was malformed, and did not run. Make it again.")
	case errors.Is(err, errEmpty):
		return k.askAgain(err, "Your reply was empty. Please answer.")
	case r.shown:
		return err // the caller would get it twice
	}
	if refusal := asRefusal(err); refusal != nil {
		return k.concede(refusal)
	}
	r.unsign()
	k.retries++
	if _, brokeOff := errors.AsType[errBrokeOff](err); brokeOff && k.retries <= k.client.config.Retries {
		return nil
	}
	return k.client.backOff(ctx, err, k.retries-1)
}

// resume asks for the rest of a reply.
func (k *call) resume() error {
	if k.resumptions == maxResumptions {
		return fmt.Errorf("%s: %w: it was still unfinished (%s) after %d requests",
			k.client.info.Provider, chat.ErrCutOff, k.reply.RawFinish, maxResumptions+1)
	}
	k.resumptions++
	k.resumed.Blocks = append(k.resumed.Blocks, k.reply.Resume.Blocks...)
	k.resumed.Members = k.reply.Resume.Members
	return k.prepare()
}

// askAgain tells the model what was wrong with its reply, since the same request
// tends to get the same one. The text that the caller has had stays part of it.
func (k *call) askAgain(fault error, complaint string) error {
	r := &k.reply
	if k.retries >= k.client.config.Retries || r.called {
		r.Finish = chat.FinishError
		return fmt.Errorf("%s: %w: %w (%s)", k.client.info.Provider, chat.ErrUnavailable, fault, r.RawFinish)
	}
	k.retries++
	r.unsign()
	k.resumed = Resumption{}
	k.req.Messages = slices.Concat(k.req.Messages, chat.Messages{chat.Assistant(string(r.text)), chat.User(complaint)})
	return k.prepare()
}

// concede readies the request in the next form that the server has not yet refused.
func (k *call) concede(refusal *chat.Error) error {
	if k.refusal == nil {
		k.refusal = refusal
	}
	hash := func() uint64 { return maphash.Bytes(k.client.memory.seed, k.request.body.bytes()) }
	k.sent = append(k.sent, hash())
	for slices.Contains(k.sent, hash()) {
		k.latest = k.next(refusal)
		if k.latest < 0 {
			return k.refusal
		}
		k.tried |= 1 << k.latest
		concessions[k.latest].apply(&k.terms)
		if err := k.prepare(); err != nil {
			return err
		}
	}
	return nil
}
