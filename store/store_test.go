package store_test

import (
	"errors"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gyregraph/gyre/store"
	"github.com/gyregraph/gyre/store/storetest"
)

func TestMemory(t *testing.T) { storetest.Run(t, store.NewMemory) }

func TestRefusals(t *testing.T) {
	s := store.NewMemory()
	for doing, err := range map[string]error{
		"putting in no namespace": s.Put(t.Context(), nil, "k", 1),
		"clearing everything":     s.Clear(t.Context(), nil),
		"an oversized value":      s.Put(t.Context(), []string{"n"}, "k", strings.Repeat("x", store.MaxValue)),
	} {
		if !errors.Is(err, store.ErrInvalid) {
			t.Errorf("%s: got %v, want ErrInvalid", doing, err)
		}
	}
}

func TestPutErasesExpiredItems(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := store.NewMemory()
		put := func(n int, ttl time.Duration) {
			for i := range n {
				if err := s.Put(t.Context(), []string{ttl.String()}, strconv.Itoa(i), i, store.TTL(ttl)); err != nil {
					t.Fatal(err)
				}
			}
		}
		put(2500, time.Minute)
		time.Sleep(time.Hour)
		put(3, 0)
		if left, err := s.Sweep(t.Context()); left != 0 || err != nil {
			t.Errorf("%d expired items were left (%v)", left, err)
		}
	})
}

func TestFromContextWithoutStore(t *testing.T) {
	if s, ok := store.FromContext(t.Context()); s != nil || ok {
		t.Errorf("got %v, %v", s, ok)
	}
}
