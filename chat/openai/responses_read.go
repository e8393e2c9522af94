package openai

import (
	"cmp"
	"slices"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/internal/wire"
)

// An event is a piece of a stream or, without a type, a whole response.
type event struct {
	Type     string   `json:"type"`
	Index    int      `json:"output_index"`
	Delta    wire.Raw `json:"delta"` // a string in the events read here
	Item     item     `json:"item"`
	Response response `json:"response"`
}

type response struct {
	Model      string   `json:"model"`
	Status     string   `json:"status"`
	Output     []item   `json:"output"`
	Error      wire.Raw `json:"error"`
	Incomplete struct {
		Reason string `json:"reason"`
	} `json:"incomplete_details"`
	Usage struct {
		Input        int          `json:"input_tokens"`
		Output       int          `json:"output_tokens"`
		InputDetail  tokenDetails `json:"input_tokens_details"`
		OutputDetail tokenDetails `json:"output_tokens_details"`
	} `json:"usage"`
}

type item struct {
	savedItem
	Type      string    `json:"type"`
	CallID    string    `json:"call_id"`
	Name      string    `json:"name"`
	Arguments arguments `json:"arguments"`
}

// A savedItem is what a block keeps of an item in order to replay it.
type savedItem struct {
	ID        string     `json:"id"`
	Phase     string     `json:"phase,omitzero"`
	Summary   []wire.Raw `json:"summary,omitempty"`
	Content   []wire.Raw `json:"content,omitempty"`
	Encrypted string     `json:"encrypted_content,omitzero"`
}

// An eventReader reads one response.
type eventReader struct {
	streamed map[int]bool // items whose content came in deltas
	finished bool         // an item was done, so the final event adds none
	reasoned bool
}

func (e *eventReader) read(r *wire.Reply, data []byte) error {
	var in event
	if err := wire.Decode(data, &in); err != nil {
		return err
	}
	delta := func() string {
		text := wire.Unpack[string](string(in.Delta))
		e.streamed[in.Index] = e.streamed[in.Index] || text != ""
		return text
	}
	switch in.Type {
	case "response.output_text.delta":
		r.Text(in.Index, delta())
	case "response.reasoning_summary_text.delta", "response.reasoning_text.delta":
		r.Reasoning(in.Index, delta())
	case "response.function_call_arguments.delta":
		r.Call(in.Index, chat.ToolCall{Args: delta()})
	case "response.output_item.added":
		if in.Item.Type == "function_call" {
			r.Call(in.Index, chat.ToolCall{ID: in.Item.CallID, Name: in.Item.Name})
		}
	case "response.output_item.done":
		e.finished = true
		e.item(r, in.Index, in.Item)
	case "error":
		r.Fail(data)
	case "":
		if err := wire.Decode(data, &in.Response); err != nil || in.Response.Status == "" && !wire.Present(in.Response.Error) {
			return err
		}
		fallthrough
	case "response.completed", "response.incomplete", "response.failed":
		e.end(r, in.Response, data)
	}
	return nil
}

// item reads a finished item, which on some servers is all that comes of it.
func (e *eventReader) item(r *wire.Reply, index int, it item) {
	var text string
	for _, raw := range slices.Concat(it.Summary, it.Content) {
		part := wire.Unpack[struct{ Text, Refusal string }](string(raw))
		text += part.Text
		r.Refusal += part.Refusal
	}
	if e.streamed[index] {
		text, it.Arguments = "", ""
	}
	switch it.Type {
	case "reasoning":
		e.reasoned = true
		r.Reasoning(index, text)
		r.Block(index, chat.Block{Type: chat.BlockReasoning, Opaque: wire.Pack(it.savedItem)})
	case "message":
		r.Text(index, text)
		if e.reasoned || it.Phase != "" {
			r.Block(index, chat.Block{Type: chat.BlockText, Opaque: wire.Pack(savedItem{ID: it.ID, Phase: it.Phase})})
		}
	case "function_call":
		r.Call(index, chat.ToolCall{ID: it.CallID, Name: it.Name, Args: string(it.Arguments), Opaque: it.ID})
	default:
		// The server's own tools are not replayed, so neither is the reasoning that led to them.
		if e.reasoned {
			r.Block(index, chat.Block{Type: chat.BlockOpaque})
		}
	}
}

func (e *eventReader) end(r *wire.Reply, in response, data []byte) {
	if !e.finished {
		for index, it := range in.Output {
			e.item(r, index, it)
		}
	}
	u := in.Usage
	r.Done, r.Model = true, in.Model
	r.Usage = chat.Usage{
		Input: u.Input, Output: u.Output, Reasoning: u.OutputDetail.Reasoning,
		CacheRead: u.InputDetail.Cached, CacheWrite: u.InputDetail.CacheWrite,
	}
	switch raw := cmp.Or(in.Incomplete.Reason, in.Status, "completed"); {
	case wire.Present(in.Error):
		r.RawFinish = in.Status
		r.Fail(data)
	case r.Refusal != "", raw == "content_filter":
		r.Stop(chat.FinishRefusal, raw)
	case raw == "max_output_tokens", raw == "incomplete":
		r.Stop(chat.FinishLength, raw)
	case raw == "completed":
		r.Stop(chat.FinishStop, raw)
	default:
		r.Stop(chat.FinishError, raw)
	}
}
