package gyre

import (
	"context"
	"reflect"
	"sync"
	"unicode/utf8"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/engine"
	"github.com/gyregraph/gyre/internal/state"
)

type keeperKey struct{}

// pieces is the JSON of a kept value, cut up so that a turn stores only the
// pieces that it changed. An empty piece ends it.
type pieces map[int]string

const pieceSize = 512

// A keeper holds the kept value during one turn of an entrypoint.
type keeper struct {
	mu     sync.Mutex // guards value
	stored pieces
	value  []byte // once Keep was called
}

func (k *keeper) json() (data []byte) {
	if k.value != nil {
		return k.value
	}
	for i := 0; k.stored[i] != ""; i++ {
		data = append(data, k.stored[i]...)
	}
	return data
}

// changes returns the pieces in which the kept value differs from the stored one.
func (k *keeper) changes() pieces {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.value == nil {
		return nil
	}
	changed, gone := state.DiffMaps(k.stored, cut(k.value))
	for i := range gone {
		if k.stored[i] != "" {
			changed[i] = ""
		}
	}
	return changed
}

// cut cuts JSON into pieces, each of whole characters.
func cut(data []byte) pieces {
	all := pieces{}
	for len(data) > 0 {
		n := min(len(data), pieceSize)
		for n < len(data) && !utf8.RuneStart(data[n]) {
			n++
		}
		all[len(all)] = string(data[:n])
		data = data[n:]
	}
	return all
}

func keeperOf(ctx context.Context) (*keeper, error) {
	kept, ok := ctx.Value(keeperKey{}).(*keeper)
	if t := engine.TaskOf(ctx); !ok || t == nil || !t.IsNode() {
		return nil, engine.Fatalf("Keep and Kept are for an entrypoint's own function, not for its tasks or for nodes")
	}
	return kept, nil
}

// Keep stores a value for the later turns of an entrypoint's thread, if this
// turn ends well. It replaces the one kept before.
func Keep[T any](ctx context.Context, value T) error {
	kept, err := keeperOf(ctx)
	if err != nil {
		return err
	}
	data, _, err := codec.RoundTrip(value)
	if err == nil {
		err = codec.Storable(reflect.TypeFor[T]())
	}
	if err != nil {
		return engine.Fatalf("the value cannot be kept: %w", err)
	}
	kept.mu.Lock()
	defer kept.mu.Unlock()
	kept.value = data
	return nil
}

// Kept returns the value last passed to [Keep] on this thread, or zero.
func Kept[T any](ctx context.Context) (value T, err error) {
	kept, err := keeperOf(ctx)
	if err != nil {
		return value, err
	}
	kept.mu.Lock()
	defer kept.mu.Unlock()
	if data := kept.json(); data != nil {
		err = codec.Unmarshal(data, &value)
	}
	return value, err
}
