package trials

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"time"
)

const memoryCap = 512 << 20

// capped ends the process if the test takes too much memory or time. Memory is
// the whole process's, so the test must not be parallel.
func capped(t *testing.T) {
	runtime.GC()
	earlier, done := debug.SetMemoryLimit(memoryCap/2), make(chan uint64)
	go func() {
		live, peak := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, uint64(0)
		for start := time.Now(); ; {
			metrics.Read(live)
			if peak = max(peak, live[0].Value.Uint64()); peak > memoryCap || time.Since(start) > 4*time.Minute {
				panic(fmt.Sprintf("%s holds %d MiB after %v", t.Name(), peak>>20, time.Since(start)))
			}
			select {
			case done <- peak:
				return
			case <-time.After(5 * time.Millisecond):
			}
		}
	}()
	t.Cleanup(func() {
		t.Logf("at most %d MiB were live", <-done>>20)
		debug.SetMemoryLimit(earlier)
	})
}

// A drone reads as its text, over and over.
type drone struct {
	text string
	at   int
}

func (d *drone) Read(p []byte) (int, error) {
	n := copy(p, d.text[d.at:])
	d.at = (d.at + n) % len(d.text)
	return n, nil
}
