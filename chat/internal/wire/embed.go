package wire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/store"
)

// maxBatchBytes keeps a batch within OpenAI's 300,000 tokens, whatever its text.
const maxBatchBytes = 300_000

// Fetch sends a request, again if it fails in passing, and decodes the response into v.
func (c *Client) Fetch(ctx context.Context, post Post, v any) error {
	req, err := c.encode(post, nil)
	if err != nil {
		return fmt.Errorf("%s: %w", c.info.Provider, err)
	}
	defer req.body.release()
	for retries := 0; ; retries++ {
		err := c.fetch(ctx, req, v)
		if err == nil {
			return nil
		}
		if err := c.backOff(ctx, err, retries); err != nil {
			return err
		}
	}
}

func (c *Client) fetch(ctx context.Context, req *request, v any) error {
	x, err := c.open(ctx, req)
	if err != nil {
		return err
	}
	defer x.close()
	data, err := io.ReadAll(x)
	if err != nil {
		return x.broken(err)
	}
	if err := Decode(data, v); err != nil {
		return fmt.Errorf("%s: unreadable response: %w", c.info.Provider, err)
	}
	return nil
}

// EmbedBatch returns the vectors of as many texts as one request takes.
type EmbedBatch func(ctx context.Context, texts []string) ([][]float32, error)

// Embed returns one vector for each text, from batches that the server takes.
// A text that is too long is a [store.ErrTooLong].
func (c *Client) Embed(ctx context.Context, texts []string, embed EmbedBatch) ([][]float32, error) {
	texts = slices.Clone(texts)
	for i, text := range texts {
		if text == "" {
			texts[i] = " " // an empty one would fail the whole batch
		}
	}
	vectors := make([][]float32, 0, len(texts))
	limit := max(c.profile.EmbedBatch, 1)
	for len(texts) > 0 {
		batch := firstBatch(texts, limit)
		some, err := embed(ctx, batch)
		tooLong := errors.Is(err, chat.ErrContextLength)
		switch {
		case len(batch) > 1 && (tooLong || asRefusal(err) != nil):
			limit = len(batch) / 2 // the server's limit may be below the profile's
			continue
		case tooLong:
			return nil, fmt.Errorf("%w: %w", store.ErrTooLong, err)
		case err != nil:
			return nil, err
		}
		usable := slices.DeleteFunc(slices.Clone(some), func(v []float32) bool { return len(v) == 0 || len(v) != len(some[0]) })
		if len(usable) != len(batch) || len(some) != len(batch) {
			return nil, fmt.Errorf("%s: %d usable vectors came for %d texts", c.info.Provider, len(usable), len(batch))
		}
		vectors = append(vectors, some...)
		texts = texts[len(batch):]
	}
	return vectors, nil
}

// firstBatch returns at least one text, and at most limit.
func firstBatch(texts []string, limit int) []string {
	size := 0
	for i, text := range texts {
		size += len(text)
		if i == limit || i > 0 && size > maxBatchBytes {
			return texts[:i]
		}
	}
	return texts
}
