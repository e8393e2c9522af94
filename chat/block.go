package chat

import (
	"encoding/base64"
	"encoding/json"
)

// A BlockType says what a block holds. Blocks of other types are stored and
// served unchanged.
type BlockType string

// The types of block that this package knows.
const (
	BlockText      BlockType = "text"
	BlockReasoning BlockType = "reasoning"
	BlockImage     BlockType = "image"
	BlockFile      BlockType = "file"

	// BlockOpaque is content that only its provider understands, such as
	// redacted reasoning or a search that the provider ran itself.
	BlockOpaque BlockType = "opaque"

	// BlockCall stands where the model made the next of the message's
	// ToolCalls. Calls without one were made after all the content.
	BlockCall BlockType = "call_position"
)

// A Block is one piece of a message's content.
type Block struct {
	Type BlockType
	Text string // of text and reasoning

	// An image or a file is at a URL or given in full.
	URL      string
	Base64   string
	MIMEType string
	Filename string

	// Opaque is what the provider needs to see again, such as a signature.
	// It is sent to no other provider.
	Opaque string

	Extra json.RawMessage // see [Message]
}

// Text returns a block of text.
func Text(text string) Block { return Block{Type: BlockText, Text: text} }

// Image returns a block holding an image of a type such as "image/png".
func Image(mimeType string, data []byte) Block {
	return Block{Type: BlockImage, MIMEType: mimeType, Base64: base64.StdEncoding.EncodeToString(data)}
}

// ImageURL returns a block for an image that the provider fetches.
func ImageURL(url string) Block { return Block{Type: BlockImage, URL: url} }

// File returns a block holding a document of a type such as "application/pdf".
func File(name, mimeType string, data []byte) Block {
	b := Image(mimeType, data)
	b.Type = BlockFile
	b.Filename = name
	return b
}
