package chat

import (
	"encoding/json"

	"github.com/gyregraph/gyre/internal/codec"
)

// A Citation names a source of a reply's text, such as a page that the
// provider's own search found. In JSON it is one of LangChain's annotations on
// a block of text.
type Citation struct {
	URL   string `json:"url,omitzero"`
	Title string `json:"title,omitzero"`
	Quote string `json:"cited_text,omitzero"` // the source's words, if the provider gives them

	// Start and End bound, in characters, the part of the block that rests on
	// the source. Both are zero if all of it does.
	Start int `json:"start_index,omitzero"`
	End   int `json:"end_index,omitzero"`
}

type annotation struct {
	Type string `json:"type"`
	Citation
}

const citationType = "citation"

// Citations returns the sources of a block of text.
func (b Block) Citations() []Citation {
	var extra struct {
		Annotations []annotation `json:"annotations"`
	}
	if b.Type != BlockText || codec.Unmarshal(b.Extra, &extra) != nil {
		return nil
	}
	var citations []Citation
	for _, a := range extra.Annotations {
		if a.Type == citationType {
			citations = append(citations, a.Citation)
		}
	}
	return citations
}

// Citations returns the sources of all the message's text, in order.
func (m Message) Citations() []Citation {
	var citations []Citation
	for _, b := range m.Blocks {
		citations = append(citations, b.Citations()...)
	}
	return citations
}

// annotate returns a block's Extra with citations as its annotations.
func annotate(extra json.RawMessage, citations []Citation) json.RawMessage {
	annotations := make([]annotation, len(citations))
	for i, c := range citations {
		c.URL = storable(c.URL)
		c.Title = storable(c.Title)
		c.Quote = storable(c.Quote)
		annotations[i] = annotation{citationType, c}
	}
	list, _ := codec.Marshal(annotations) // only invalid text could fail it
	takeMember(&extra, "annotations")
	addMember(&extra, "annotations", list)
	return extra
}
