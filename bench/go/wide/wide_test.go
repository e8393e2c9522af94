// Package wide times each feature at three sizes, ten times apart, to show
// what grows faster than its work. See ../../README.md.
package wide

import (
	"context"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

var ctx = context.Background()

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func expect[T comparable](b *testing.B, got, want T) {
	if got != want {
		b.Fatalf("got %v, want %v", got, want)
	}
}

// atSizes runs a benchmark at a hundredth, a tenth and all of largest.
func atSizes(b *testing.B, largest int, run func(b *testing.B, n int)) {
	for _, n := range []int{largest / 100, largest / 10, largest} {
		b.Run(strconv.Itoa(n), func(b *testing.B) { b.ReportAllocs(); run(b, n) })
	}
}

// per reports the time for each of the n units in one operation.
func per(b *testing.B, n int, unit string) {
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/"+unit)
}

// prose returns size bytes of random words.
func prose(size int) string {
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(strconv.FormatUint(rand.Uint64N(1<<30), 36) + " ")
	}
	return text.String()[:size]
}
