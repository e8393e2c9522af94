package bedrock

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/aws/smithy-go/eventstream"

	"github.com/gyregraph/gyre/chat/internal/wire"
)

// A transport turns Bedrock's binary stream into the server-sent events that
// the adapter reads.
type transport struct{ next http.RoundTripper }

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	res, err := t.next.RoundTrip(req)
	if err == nil && strings.HasPrefix(res.Header.Get("Content-Type"), "application/vnd.amazon.eventstream") {
		res.Body = &events{ReadCloser: res.Body, decoder: eventstream.NewDecoder()}
		res.Header.Set("Content-Type", "text/event-stream")
		res.ContentLength = -1
	}
	return res, err
}

// maxFrameBytes is the adapters' limit on one event. The decoder has none.
const maxFrameBytes = 32 << 20

// events reads frames, and is read as server-sent events.
type events struct {
	io.ReadCloser
	decoder *eventstream.Decoder
	unread  bytes.Buffer
}

func (e *events) Read(p []byte) (int, error) {
	for e.unread.Len() == 0 {
		frame, err := e.decoder.Decode(http.MaxBytesReader(nil, e.ReadCloser, maxFrameBytes), nil)
		if err != nil {
			return 0, err
		}
		if err := e.write(frame); err != nil {
			return 0, err
		}
	}
	return e.unread.Read(p)
}

// write adds the event in a frame, or an error event for the failure in it.
func (e *events) write(frame eventstream.Message) error {
	header := func(name string) string {
		if value := frame.Headers.Get(name); value != nil {
			return value.String()
		}
		return ""
	}
	var payload struct {
		Event   []byte `json:"bytes"`
		Message string `json:"message,case:ignore"`
	}
	err := wire.Decode(frame.Payload, &payload)

	if header(eventstream.MessageTypeHeader) != eventstream.EventMessageType {
		failure := wire.Object{
			"type":    cmp.Or(header(eventstream.ExceptionTypeHeader), header(eventstream.ErrorCodeHeader)),
			"message": cmp.Or(payload.Message, header(eventstream.ErrorMessageHeader)),
		}
		fmt.Fprintf(&e.unread, "data: %s\n\n", wire.Pack(wire.Object{"type": "error", "error": failure}))
		return nil
	}
	if header(eventstream.EventTypeHeader) != "chunk" {
		return nil
	}
	if err != nil {
		return err
	}
	kind := wire.Unpack[struct {
		Type string `json:"type"`
	}](string(payload.Event)).Type
	fmt.Fprintf(&e.unread, "event: %s\ndata: %s\n\n", kind, bytes.ReplaceAll(payload.Event, []byte("\n"), nil))
	return nil
}
