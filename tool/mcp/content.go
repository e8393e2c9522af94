package mcp

import (
	"bytes"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/tool"
)

// convert turns a server's result into a tool's. The data is its
// structuredContent as the server wrote it, if that is known.
func convert(from *sdk.CallToolResult, data gjson.Result) (tool.Result, error) {
	var blocks []chat.Block
	for _, content := range from.Content {
		blocks = append(blocks, blockOf(content))
	}
	if from.StructuredContent != nil && !repeats(blocks, from.StructuredContent) {
		text := data.Get("@ugly").Raw
		if !data.Exists() {
			encoded, err := codec.Marshal(from.StructuredContent)
			if err != nil {
				return tool.Result{}, err
			}
			text = string(encoded)
		}
		blocks = append(blocks, chat.Text(text))
	}
	var texts []string
	for _, block := range blocks {
		if block.Type != chat.BlockText {
			return tool.Result{Blocks: blocks, IsError: from.IsError}, nil
		}
		texts = append(texts, block.Text)
	}
	return tool.Result{Text: strings.Join(texts, "\n"), IsError: from.IsError}, nil
}

// repeats reports whether a block already says what the data does. Many servers
// send a result both ways, and wrap one that is no object in a single member.
func repeats(blocks []chat.Block, data any) bool {
	forms := []any{data}
	if object, ok := data.(map[string]any); ok && len(object) == 1 {
		forms = slices.AppendSeq(forms, maps.Values(object))
	}
	for _, block := range blocks {
		if block.Base64 != "" {
			// A picture's bytes would fill the model's context as text.
			if encoded, _ := codec.Marshal(data); bytes.Contains(encoded, []byte(block.Base64)) {
				return true
			}
			continue
		}
		var parsed any
		isJSON := codec.Unmarshal([]byte(block.Text), &parsed) == nil
		for _, form := range forms {
			if form == block.Text || isJSON && reflect.DeepEqual(form, parsed) {
				return true
			}
		}
	}
	return false
}

func blockOf(content sdk.Content) chat.Block {
	switch c := content.(type) {
	case *sdk.TextContent:
		return chat.Text(c.Text)
	case *sdk.ImageContent:
		return media("image", c.MIMEType, c.Data)
	case *sdk.AudioContent:
		return media("audio", c.MIMEType, c.Data)
	case *sdk.ResourceLink:
		return chat.Text(strings.TrimSpace(fmt.Sprintf("[%s](%s) %s", c.Name, c.URI, c.Description)))
	case *sdk.EmbeddedResource:
		if r := c.Resource; r != nil && r.Blob != nil {
			return media(path.Base(r.URI), r.MIMEType, r.Blob)
		} else if r != nil {
			return chat.Text(r.Text)
		}
	}
	return chat.Text("[Left out: content of an unknown kind.]")
}

// media passes on only what most models read, since it stays in the thread.
func media(name, mimeType string, data []byte) chat.Block {
	switch {
	case slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, mimeType):
		return chat.Image(mimeType, data)
	case mimeType == "application/pdf":
		return chat.File(name, mimeType, data)
	case strings.HasPrefix(mimeType, "text/"), strings.HasSuffix(mimeType, "json"), strings.HasSuffix(mimeType, "xml"):
		return chat.Text(string(data))
	}
	return chat.Text(fmt.Sprintf("[Left out: %s, %d bytes of %s.]", name, len(data), mimeType))
}
