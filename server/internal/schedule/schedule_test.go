package schedule

import (
	"slices"
	"testing"
	"time"

	"github.com/gyregraph/gyre/server/internal/fault"
)

func TestACronFiresOnceWhenClocksChange(t *testing.T) {
	for _, c := range []struct {
		zone, schedule, from string
		want                 []string // in UTC
	}{
		{"Europe/Berlin", "30 2 * * *", "2027-03-27 12:00", []string{"2027-03-28 01:00", "2027-03-29 00:30"}},
		{"America/New_York", "30 2 * * *", "2027-03-13 12:00", []string{"2027-03-14 07:00", "2027-03-15 06:30"}},
		{"America/New_York", "0,30 2,3 * * *", "2027-03-13 12:00", []string{"2027-03-14 07:00", "2027-03-14 07:30", "2027-03-15 06:00"}},
		{"America/Havana", "0 0 * * *", "2027-03-13 12:00", []string{"2027-03-14 05:00", "2027-03-15 04:00"}},
		{"America/New_York", "30 1 * * *", "2027-11-06 12:00", []string{"2027-11-07 05:30", "2027-11-08 06:30"}},
		{"Europe/Berlin", "30 2 * * *", "2027-10-30 12:00", []string{"2027-10-31 01:30", "2027-11-01 01:30"}},
		{"Europe/Berlin", "30 * * * *", "2027-10-31 00:00", []string{"2027-10-31 00:30", "2027-10-31 01:30", "2027-10-31 02:30"}},
	} {
		const layout = "2006-01-02 15:04"
		at, err := time.Parse(layout, c.from)
		var got []string
		for range c.want {
			if err == nil {
				at, err = Next(c.schedule, c.zone, at)
			}
			got = append(got, at.Format(layout))
		}
		if err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%q in %s: got %q, %v; want %q", c.schedule, c.zone, got, err, c.want)
		}
	}
}

func FuzzNext(f *testing.F) {
	f.Add("30 2 * * *", "Europe/Berlin", uint32(1806148800))
	f.Add("*/7 1-3 29 2 mon", "Pacific/Apia", uint32(1325100000))
	f.Fuzz(func(t *testing.T, fields, zone string, seconds uint32) {
		after := time.Unix(int64(seconds), 0)
		next, err := Next(fields, zone, after)
		if err == nil && !next.After(after) || err != nil && !fault.Is(err) {
			t.Errorf("after %v came %v, %v", after, next, err)
		}
	})
}
