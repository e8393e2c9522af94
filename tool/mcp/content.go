package mcp

import (
	"fmt"
	"path"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/tool"
)

func convert(from *sdk.CallToolResult) (tool.Result, error) {
	result := tool.Result{IsError: from.IsError}
	if len(from.Content) == 0 && from.StructuredContent != nil {
		data, err := codec.Marshal(from.StructuredContent)
		result.Text = string(data)
		return result, err
	}
	var texts []string
	for _, content := range from.Content {
		block := blockOf(content)
		result.Blocks = append(result.Blocks, block)
		if block.Type == chat.BlockText {
			texts = append(texts, block.Text)
		}
	}
	if len(texts) == len(result.Blocks) {
		result.Text, result.Blocks = strings.Join(texts, "\n"), nil
	}
	return result, nil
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

// media passes on only what models take. Anything else would stay in the
// conversation and fail every later request.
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
