package main

import (
	"errors"
	"testing"

	"github.com/gyregraph/gyre/gyretest"
)

func TestTheDeskTracksAnOrder(t *testing.T) {
	graph, err := newDesk(newPrompt)
	if err != nil {
		t.Fatal(err)
	}
	if err := gyretest.Replay(t.Context(), graph, "testdata/parcel.jsonl"); err != nil {
		t.Fatal(err)
	}
}

func TestTheOldPromptIsCaught(t *testing.T) {
	graph, err := newDesk(oldPrompt)
	if err != nil {
		t.Fatal(err)
	}
	if err := gyretest.Replay(t.Context(), graph, "testdata/parcel.jsonl"); !errors.Is(err, gyretest.ErrDiffers) {
		t.Fatalf("got %v", err)
	}
}
