package langgraph

import (
	"errors"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"time"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/server/internal/gate"
)

// writePatience is how long a client may stop reading before it is dropped.
const writePatience = 30 * time.Second

func (c *call) start(status int, contentType string) {
	if c.started {
		return
	}
	c.started = true
	if contentType != "" {
		c.w.Header().Set("Content-Type", contentType)
	}
	c.w.Header().Set("Cache-Control", "no-store")
	c.w.WriteHeader(status)
}

func (c *call) write(data []byte) error {
	const piece = 256 << 10 // the patience is for each, so a slow link is not taken for a dead one
	for part := range slices.Chunk(data, piece) {
		_ = http.NewResponseController(c.w).SetWriteDeadline(time.Now().Add(writePatience))
		if _, err := c.w.Write(part); err != nil {
			return fmt.Errorf("%w: %w", gate.ErrGone, err)
		}
	}
	return nil
}

func (c *call) flush() error {
	if err := http.NewResponseController(c.w).Flush(); err != nil && !errors.Is(err, http.ErrNotSupported) {
		return fmt.Errorf("%w: %w", gate.ErrGone, err)
	}
	return nil
}

// breakOff sends what was written, and makes the connection fail instead of
// ending the response. Python's client takes a stream that ends for a whole one,
// and rejoins only one that breaks.
func (c *call) breakOff() {
	_ = c.flush()
	_ = http.NewResponseController(c.w).SetWriteDeadline(time.Unix(1, 0))
}

func (c *call) reply(status int, v any) error {
	data, err := codec.Marshal(v)
	if err != nil {
		return err
	}
	c.start(status, "application/json")
	return c.write(data)
}

// replyEach writes a list an item at a time, since each may be a whole state.
func (c *call) replyEach(items iter.Seq2[any, error]) error {
	separator := []byte("[")
	for item, err := range items {
		var data []byte
		if err == nil {
			data, err = codec.Marshal(item)
		}
		if err == nil {
			c.start(http.StatusOK, "application/json")
			err = c.write(append(separator, data...))
		}
		if err != nil {
			return err // a list that was begun stays open, so no client takes it for whole
		}
		separator = []byte(",")
	}
	if !c.started {
		return c.reply(http.StatusOK, []any{})
	}
	return c.write([]byte("]"))
}
