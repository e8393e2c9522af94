package gyretest

import (
	"strings"
	"testing"
)

func FuzzComparer(f *testing.F) {
	f.Add("Due Mon, 02 Jan 2006 15:04:05 UTC", "Due 2027-13-45T25:61")
	f.Add("6ba7b810-9dad-11d1-80b4-00c04fd430c8\x00", "-\nJan  2 3:04PM 2006")
	f.Fuzz(func(t *testing.T, recorded, replayed string) {
		c := comparer{origin: origin{ids: idsIn([]byte(recorded))}}
		want := encode(object{recorded: recorded})
		got := encode(object{replayed: replayed})
		if c.same(want, got) {
			return
		}
		if shown := c.differs("text", want, got).Error(); !strings.Contains(shown, "+++ replayed") && !strings.Contains(recorded+replayed, "<") {
			t.Errorf("a difference is not shown: %s", shown)
		}
	})
}
