package wire

import (
	"bufio"
	"bytes"
	"io"
	"sync"
)

type lineBuffer [16 << 10]byte

var lineBuffers = sync.Pool{New: func() any { return new(lineBuffer) }}

// readEvents yields the data of each server-sent event in r, and nil for a ping
// or a comment. Libraries hide comments, which are how some servers show that
// they are alive, and copy each event several times, which a reply pays per token.
func readEvents(r io.Reader, yield func([]byte, error) bool) {
	var data []byte
	var ping bool
	dispatch := func() bool {
		event := bytes.TrimSpace(data)
		if ping || len(event) == 0 {
			event = nil
		}
		data = data[:0]
		ping = false
		return yield(event, nil)
	}

	buffer := lineBuffers.Get().(*lineBuffer)
	defer lineBuffers.Put(buffer)
	lines := bufio.NewScanner(r)
	lines.Buffer(buffer[:], maxEventBytes)
	for lines.Scan() {
		line := bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF"))
		field, value, _ := bytes.Cut(line, []byte(":"))
		switch {
		case len(line) == 0:
			if !dispatch() {
				return
			}
		case len(data)+len(value) > maxEventBytes:
			yield(nil, bufio.ErrTooLong)
			return
		case string(field) == "data":
			data = append(data, value...)
			data = append(data, '\n')
		case string(field) == "event":
			kind := string(bytes.TrimSpace(value))
			ping = kind == "ping" || kind == "keepalive"
		}
	}
	if err := lines.Err(); err != nil {
		yield(nil, err)
		return
	}
	dispatch() // some servers leave the last event open
}
