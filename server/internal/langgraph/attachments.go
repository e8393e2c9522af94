package langgraph

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/rawjson"
)

// LangGraph's protocol has an attachment's bytes in every state that holds it. A client
// that sends "Prefer: attachments=reference" gets an id in their place, and fetches each once.

// minReferenced is the size in base 64 from which an attachment is worth a request of its own.
const minReferenced = 16 << 10

var base64Member = []byte(`"base64":"`)

func prefersReferences(r *http.Request) bool {
	for _, header := range r.Header.Values("Prefer") {
		for preference := range strings.SplitSeq(header, ",") {
			if strings.EqualFold(strings.TrimSpace(preference), "attachments=reference") {
				return true
			}
		}
	}
	return false
}

// cutAttachment finds the first large attachment in a part of some JSON, which has its
// strings whole. It returns its base 64, and what is before and after its member.
func cutAttachment(part []byte) (before, content, after []byte, found bool) {
	for from := 0; len(part)-from >= minReferenced; {
		i := bytes.Index(part[from:], base64Member)
		if i < 0 {
			break
		}
		member := from + i
		from = member + len(base64Member)
		size := bytes.IndexByte(part[from:], '"')
		isMember := member > 0 && (part[member-1] == ',' || part[member-1] == '{')
		if isMember && size >= minReferenced && bytes.IndexByte(part[from:from+size], '\\') < 0 {
			return part[:member], part[from : from+size], part[from+size+1:], true
		}
	}
	return part, nil, nil, false
}

// attachmentID names an attachment within its thread.
func attachmentID(content []byte) string {
	return fmt.Sprintf("%x-%016x", len(content), xxhash.Sum64(content))
}

// referToAttachments replaces the member "base64" of each large attachment with "attachment_id".
func referToAttachments(parts [][]byte) [][]byte {
	var referring [][]byte
	for _, part := range parts {
		for {
			before, content, after, found := cutAttachment(part)
			referring = append(referring, before)
			if !found {
				break
			}
			referring = append(referring, []byte(`"attachment_id":"`+attachmentID(content)+`"`))
			part = after
		}
	}
	return referring
}

// encode passes v's JSON to write, as the client prefers it.
func (c *call) encode(v any, write func(parts [][]byte) error) error {
	if !c.references {
		return rawjson.Encode(v, write)
	}
	return rawjson.Encode(v, func(parts [][]byte) error { return write(referToAttachments(parts)) })
}

// getAttachment sends the bytes of an attachment in the thread's state, at its head or at a checkpoint.
func (c *call) getAttachment(*none) (download, error) {
	snapshot, err := c.client.State(c.ctx, c.threadID, c.query.Get("checkpoint_id"))
	if err != nil {
		return download{}, err
	}
	parts, err := snapshot.State.Parts()
	if err != nil {
		return download{}, err
	}
	id := c.r.PathValue("attachment_id")
	for _, part := range parts {
		for found := true; found; {
			var content []byte
			_, content, part, found = cutAttachment(part)
			if found && attachmentID(content) == id {
				return download{}, c.sendAttachment(content)
			}
		}
	}
	return download{}, fault.NotFound("attachment", id)
}

// sendAttachment names no type that a browser would show, since the bytes are a user's.
func (c *call) sendAttachment(content []byte) error {
	data, err := base64.StdEncoding.AppendDecode(nil, content)
	if err != nil {
		return fault.Conflict("the attachment is not in base 64: %v", err)
	}
	c.w.Header().Set("Content-Disposition", "attachment")
	c.start(http.StatusOK, "application/octet-stream")
	return c.write(data)
}
