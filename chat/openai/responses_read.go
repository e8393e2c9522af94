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
	Index    *int     `json:"output_index"`
	ItemID   string   `json:"item_id"`
	Delta    wire.Raw `json:"delta"` // a string in the events read here
	Item     item     `json:"item"`
	Response response `json:"response"`
}

type response struct {
	ID         string   `json:"id"`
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

// An outputPart is a part of an item's summary or content.
type outputPart struct {
	Text        string        `json:"text"`
	Refusal     string        `json:"refusal"`
	Annotations []urlCitation `json:"annotations"`
}

// An eventReader reads one response.
type eventReader struct {
	items    map[string]int // indexes by ID, for a server that gives none
	streamed map[int]bool   // items whose content came in deltas
	finished bool           // an item was done, so the final event adds none
	reasoned bool
}

func (e *eventReader) read(r *wire.Reply, data []byte) error {
	var in event
	if err := wire.Decode(data, &in); err != nil {
		return err
	}
	index := e.indexOf(&in)
	delta := func() string {
		text := wire.Unpack[string](string(in.Delta))
		e.streamed[index] = e.streamed[index] || text != ""
		return text
	}
	switch in.Type {
	case "response.created":
		r.ID = in.Response.ID
	case "response.output_text.delta":
		r.Text(index, delta())
	case "response.reasoning_summary_text.delta", "response.reasoning_text.delta":
		r.Reasoning(index, delta())
	case "response.function_call_arguments.delta":
		r.Call(index, chat.ToolCall{Args: delta()})
	case "response.output_item.added":
		if in.Item.Type == "function_call" {
			r.Call(index, chat.ToolCall{ID: in.Item.CallID, Name: in.Item.Name})
		}
	case "response.output_item.done":
		e.finished = true
		e.item(r, index, in.Item)
	case "response.completed", "response.incomplete", "response.failed":
		e.end(r, in.Response, data)
	case "error":
		r.Fail(data)
	case "":
		var whole response
		if err := wire.Decode(data, &whole); err != nil {
			return err
		}
		if whole.Status != "" || wire.Present(whole.Error) {
			e.end(r, whole, data)
		}
	}
	return nil
}

// indexOf returns the place of an event's item. llama.cpp gives only its ID.
func (e *eventReader) indexOf(in *event) int {
	if in.Index != nil {
		return *in.Index
	}
	id := cmp.Or(in.ItemID, in.Item.ID, in.Item.CallID)
	if _, known := e.items[id]; !known {
		e.items[id] = len(e.items)
	}
	return e.items[id]
}

// item reads a finished item, which on some servers is all that comes of it.
func (e *eventReader) item(r *wire.Reply, index int, it item) {
	var text string
	var citations []urlCitation
	for _, raw := range slices.Concat(it.Summary, it.Content) {
		part := wire.Unpack[outputPart](string(raw))
		text += part.Text
		r.Refusal += part.Refusal
		citations = append(citations, part.Annotations...)
	}
	if e.streamed[index] {
		text = ""
		it.Arguments = ""
	}
	switch it.Type {
	case "reasoning":
		e.reasoned = true
		r.Reasoning(index, text)
		r.Block(index, chat.Block{Type: chat.BlockReasoning, Opaque: wire.Pack(it.savedItem)})
	case "message":
		r.Text(index, text)
		for _, citation := range citations {
			citation.cite(r, index)
		}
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
	r.Done = true
	r.ID = cmp.Or(in.ID, r.ID)
	r.Model = in.Model
	r.Usage = chat.Usage{
		Input:      in.Usage.Input,
		Output:     in.Usage.Output,
		Reasoning:  in.Usage.OutputDetail.Reasoning,
		CacheRead:  in.Usage.InputDetail.Cached,
		CacheWrite: in.Usage.InputDetail.CacheWrite,
	}
	r.Stop(cmp.Or(in.Incomplete.Reason, in.Status, "completed"))
	if wire.Present(in.Error) {
		r.Fail(data)
	}
}
