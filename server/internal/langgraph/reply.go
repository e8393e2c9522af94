package langgraph

import (
	"errors"
	"fmt"
	"iter"
	"net/http"
	"time"

	"github.com/gyregraph/gyre/server/internal/gate"
)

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

// write sends some bytes, in order.
func (c *call) write(parts ...[]byte) error {
	for _, data := range parts {
		if _, err := c.out.Write(data); err != nil {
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
	return c.encode(v, func(parts [][]byte) error {
		c.start(status, "application/json")
		return c.write(parts...)
	})
}

// replyEach writes a list an item at a time, since each may be a whole state.
// After an error a list that was begun stays open, so no client takes it for whole.
func (c *call) replyEach(items iter.Seq2[any, error]) error {
	separator := []byte("[")
	for item, err := range items {
		if err != nil {
			return err
		}
		err := c.encode(item, func(parts [][]byte) error {
			c.start(http.StatusOK, "application/json")
			return c.write(append([][]byte{separator}, parts...)...)
		})
		if err != nil {
			return err
		}
		separator = []byte(",")
	}
	if !c.started {
		return c.reply(http.StatusOK, []any{})
	}
	return c.write([]byte("]"))
}
