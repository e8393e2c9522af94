// Package schedule works out when a cron ticks.
package schedule

import (
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/gyregraph/gyre/server/internal/fault"
)

// Next returns the first tick after a time of five fields as in a crontab, in a time zone.
func Next(fields, timezone string, after time.Time) (time.Time, error) {
	zone, err := time.LoadLocation(timezone)
	if err != nil {
		return time.Time{}, fault.Invalid("Timezone", "%q is not a known time zone", timezone)
	}
	if len(strings.Fields(fields)) != 5 || strings.ContainsAny(fields, "=@") {
		return time.Time{}, fault.Invalid("Schedule", "%q does not have the five fields minute, hour, day, month and weekday", fields)
	}
	schedule, err := cron.ParseStandard(fields)
	if err != nil {
		return time.Time{}, fault.Invalid("Schedule", "%v", err)
	}
	next := nextTick(schedule, after.In(zone))
	if next.IsZero() {
		return time.Time{}, fault.Invalid("Schedule", "%q never comes", fields)
	}
	return next.UTC(), nil
}

// nextTick returns a schedule's first tick after a time, in that time's zone,
// or zero if there is none.
//
// Around a change of clocks it does as cron does. A schedule that names its
// hours ticks once for each such time of day: at the change if the clocks skip
// it, and only once if they repeat it. One for every hour follows real time.
func nextTick(schedule cron.Schedule, after time.Time) time.Time {
	const everyHour = 1<<24 - 1
	spec, ok := schedule.(*cron.SpecSchedule)
	if !ok || spec.Hour&everyHour == everyHour {
		return schedule.Next(after)
	}
	wall := schedule.Next(wallClock(after, time.UTC))
	for ; !wall.IsZero(); wall = schedule.Next(wall) {
		if tick := whenClocksReach(wall, after.Location()); tick.After(after) {
			return tick
		}
	}
	return time.Time{}
}

// wallClock returns the time at which clocks in a zone read as t does in its own.
func wallClock(t time.Time, zone *time.Location) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), 0, zone)
}

// whenClocksReach returns when a zone's clocks show a time, given in UTC, or jump past it.
func whenClocksReach(wall time.Time, zone *time.Location) time.Time {
	t := wallClock(wall, zone)
	start, end := t.ZoneBounds()
	switch shown := wallClock(t, time.UTC); {
	case shown.After(wall):
		return start
	case shown.Before(wall):
		return end
	}
	return t
}
