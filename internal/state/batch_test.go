package state

import (
	"runtime"
	"strconv"
	"testing"
)

func TestBoxedValuesAreOrdinaryAndLast(t *testing.T) {
	type token struct {
		text string
		n    int
	}
	var batch Batch[token]
	var boxed []any
	for i, value := 0, (token{}); i < 1000; i++ {
		value = token{strconv.Itoa(i), i}
		boxed = append(boxed, batch.Box(&value))
	}
	runtime.GC()
	for i, got := range boxed {
		if want := any(token{strconv.Itoa(i), i}); got != want {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
}
