package gyretest

import (
	"bytes"
	"math"
	"regexp"
	"time"
)

// A stamp is a UUID, a date or a time in a text. Stamps may differ between two
// runs that did the same, so each pair is judged by whether chance or the clock explains it.

const (
	uuidPattern  = `[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`
	uuidLength   = 36
	firstGroup   = 8 // digits
	weekday      = `(?:(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?,? )?`
	month        = `(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*`
	zone         = `(?:Z| ?[+-]\d\d:?\d\d)?(?: [A-Z]{2,4}T\b| UTC| GMT)?(?: m=[+-][\d.]+)?`
	clock        = `\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AP]M)?` + zone
	numericDate  = `\d{4}-\d\d-\d\d`
	monthFirst   = month + ` +(\d\d?),? (?:` + clock + ` )?(\d{4})`
	dayFirst     = `(\d\d?) ` + month + ` (\d{4})`
	datedPattern = weekday + `(?:` + numericDate + `|` + monthFirst + `|` + dayFirst + `)(?:[T ]` + clock + `)?`
)

var (
	stampPattern = regexp.MustCompile(uuidPattern + `|\b(?:` + datedPattern + `|` + clock + `)`)
	wholeUUID    = regexp.MustCompile(`^` + uuidPattern + `$`)
)

// dateForms rewrite each form of date as its layout has it.
var dateForms = []struct {
	pattern          *regexp.Regexp
	template, layout string
}{
	{regexp.MustCompile(numericDate), "$0", time.DateOnly},
	{regexp.MustCompile(monthFirst), "$2 $1 $3", "2 Jan 2006"},
	{regexp.MustCompile(dayFirst), "$1 $2 $3", "2 Jan 2006"},
}

// dayOf returns the date in a stamp, or zero.
func dayOf(stamp string) time.Time {
	for _, form := range dateForms {
		if match := form.pattern.FindStringSubmatchIndex(stamp); match != nil {
			day, _ := time.Parse(form.layout, string(form.pattern.ExpandString(nil, form.template, stamp, match)))
			return day
		}
	}
	return time.Time{}
}

// An origin is what is known of where a record's stamps came from.
type origin struct {
	ids map[string]bool // all its UUIDs
	// first and last are when its oldest and its newest step were stored.
	first, last time.Time
}

// idsIn finds UUIDs by their first hyphen, which is many times faster than a search for their pattern.
func idsIn(data []byte) map[string]bool {
	ids := map[string]bool{}
	for at := 0; ; at++ {
		hyphen := bytes.IndexByte(data[at:], '-')
		if hyphen < 0 {
			return ids
		}
		at += hyphen
		start := at - firstGroup
		if start >= 0 && start+uuidLength <= len(data) && wholeUUID.Match(data[start:start+uuidLength]) {
			ids[string(data[start:start+uuidLength])] = true
		}
	}
}

// explains reports whether a run that did the same as the recorded one could have this stamp in place of that one.
func (o *origin) explains(recorded, replayed string) bool {
	if recorded == replayed {
		return true
	}
	if wholeUUID.MatchString(recorded) || wholeUUID.MatchString(replayed) {
		// A new id is chance. Another of the record's own is a mix-up.
		return wholeUUID.MatchString(recorded) && wholeUUID.MatchString(replayed) && !o.ids[replayed]
	}
	was := dayOf(recorded)
	is := dayOf(replayed)
	if was.IsZero() || is.IsZero() {
		// Nothing tells a bare time of day from the clock's in another zone.
		return was.Equal(is)
	}
	return o.clockExplains(was, is)
}

// clockExplains reports whether a date has moved as far as the clock has since the record was made.
func (o *origin) clockExplains(was, is time.Time) bool {
	const (
		day   = 24 * time.Hour
		zones = 14 * time.Hour // the two machines may be that far apart
	)
	days := func(d time.Duration) float64 { return float64(d) / float64(day) }
	now := time.Now()
	least := math.Floor(days(now.Sub(o.last) - zones))
	most := math.Ceil(days(now.Sub(o.first) + zones))
	if now.Sub(is.Add(day/2)).Abs() < day/2+zones {
		// Today's date may stand for the day on which the recorded program started.
		most = math.Inf(1)
	}
	moved := days(is.Sub(was))
	return least <= moved && moved <= most
}
