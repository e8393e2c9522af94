package tool

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/codec"
)

// maxMedia bounds an image or a file in base 64, since it stays in the thread
// and goes with every later request.
const maxMedia = 5 << 20

// A Result is what a call gave.
type Result struct {
	Text   string       `json:"text,omitzero"`
	Blocks []chat.Block `json:"blocks,omitzero"` // such as images, after the text

	// IsError tells the model that the call failed. Unlike an error, it is
	// final: no middleware retries it.
	IsError bool `json:"is_error,omitzero"`

	// EndLoop ends the agent's turn with this round's results, instead of
	// asking the model again.
	EndLoop bool `json:"end_loop,omitzero"`

	// EditedArgs are the arguments that the call ran with, if the person who
	// approved it changed them.
	EditedArgs json.RawMessage `json:"-"`

	// Update is written to the state together with the result.
	Update gyre.Update `json:"-"`
}

// Message returns the result as the answer to call.
func (r *Result) Message(call chat.ToolCall) chat.Message {
	m := call.Result(r.Text)
	m.Blocks = r.Blocks
	m.IsError = r.IsError
	return m
}

// Failure returns the result that tells a model why its call failed, in the
// words of [chat.ToolCall.Failure].
func Failure(reason string) Result {
	result := Result{Text: chat.ToolCall{}.Failure(reason).Text(), IsError: true}
	result.Cut(defaultMaxText)
	return result
}

func resultOf[Out any](out Out) (Result, error) {
	switch out := any(out).(type) {
	case Result:
		return out, nil
	case string:
		return Result{Text: out}, nil
	case int:
		return Result{Text: strconv.Itoa(out)}, nil
	case chat.Block:
		return Result{Blocks: []chat.Block{out}}, nil
	}
	data, err := codec.Marshal(out)
	if err != nil {
		return Result{}, fmt.Errorf("the tool ran, but its result has no JSON form: %w", err)
	}
	return Result{Text: string(data)}, nil
}

// Cut makes the result valid text of at most limit bytes, plus a notice if it
// was longer. With a limit of zero or below it may have any length.
func (r *Result) Cut(limit int) {
	size := 0
	take := func(text string) string {
		text = strings.ToValidUTF8(text, "\uFFFD")
		room := max(limit-size, 0)
		size += len(text)
		if limit <= 0 || len(text) <= room {
			return text
		}
		for !utf8.RuneStart(text[room]) {
			room--
		}
		return strings.Clone(text[:room])
	}
	r.Text = take(r.Text)
	var blocks []chat.Block
	for _, b := range r.Blocks {
		if len(b.Base64) > maxMedia {
			b = chat.Text(fmt.Sprintf("[Left out: content of type %s that is over %d MiB.]", b.MIMEType, maxMedia>>20))
		}
		b.Text = take(b.Text)
		if b.Text != "" || b.Type != chat.BlockText {
			blocks = append(blocks, b)
		}
	}
	r.Blocks = blocks
	if limit > 0 && size > limit {
		notice := fmt.Sprintf("\n[The result was cut after %d of its %d bytes.]", limit, size)
		if blocks == nil {
			r.Text += notice
		} else {
			r.Blocks = append(blocks, chat.Text(notice))
		}
	}
}
