package wire

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/go-json-experiment/json"
)

// maxPooledBytes keeps a request with many attachments from holding on to memory.
const maxPooledBytes = 8 << 20

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// A body is the JSON of a request, in a buffer that later requests use again.
// An agent sends its whole history in each round, and collecting those buffers
// took a third of its time.
type body struct {
	size int

	mu     sync.Mutex
	buffer *bytes.Buffer // nil once it is released
}

func newBody(v any) (*body, error) {
	b := &body{buffer: buffers.Get().(*bytes.Buffer)}
	if err := json.MarshalWrite(b.buffer, v, dialect); err != nil {
		return nil, err
	}
	b.size = b.buffer.Len()
	return b, nil
}

// bytes may be called only by the body's owner, before release.
func (b *body) bytes() []byte { return b.buffer.Bytes() }

// release gives up the buffer.
func (b *body) release() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.buffer.Cap() <= maxPooledBytes {
		b.buffer.Reset()
		buffers.Put(b.buffer)
	}
	b.buffer = nil
}

// open returns a reader of the body.
func (b *body) open() (io.ReadCloser, error) { return &bodyReader{body: b}, nil }

// A bodyReader fails once its body is released. A transport may go on writing a
// request after the response has ended, and must not send another's bytes.
type bodyReader struct {
	body   *body
	offset int
}

func (r *bodyReader) Read(p []byte) (int, error) {
	if r.offset == r.body.size {
		return 0, io.EOF
	}
	r.body.mu.Lock()
	defer r.body.mu.Unlock()
	if r.body.buffer == nil {
		return 0, errors.New("the request is over")
	}
	n := copy(p, r.body.buffer.Bytes()[r.offset:])
	r.offset += n
	return n, nil
}

func (r *bodyReader) Close() error { return nil }
