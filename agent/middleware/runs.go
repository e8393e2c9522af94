package middleware

import "strings"

// A runFinder finds the few stretches of a text in which a pattern could match,
// and so spares the rest the pattern, which is far slower. A run is
// a longest series of marks and joiners, and counts if it has enough marks.
type runFinder struct {
	mark, inside [256]int // 1 or 0 for each byte
	enough       int
}

func runsOf(marks string, enough int, joins func(byte) bool) *runFinder {
	f := &runFinder{enough: enough}
	for c := range 256 {
		isMark := among(marks)(byte(c))
		if isMark {
			f.mark[c] = 1
		}
		if isMark || joins(byte(c)) {
			f.inside[c] = 1
		}
	}
	return f
}

func among(set string) func(byte) bool {
	return func(c byte) bool { return strings.IndexByte(set, c) >= 0 }
}

// replace puts each run through change, along with the byte after it, which
// tells a pattern whether a word ends there.
func (f *runFinder) replace(text string, change func(string) string) string {
	var out strings.Builder
	copied := 0 // how much of text is in out
	marks := 0  // in the run so far
	for i := 0; i < len(text); i++ {
		// A byte outside any run sets the count back to zero.
		marks = (marks + f.mark[text[i]]) * f.inside[text[i]]
		if marks < f.enough {
			continue
		}
		start := i
		for start > 0 && f.inside[text[start-1]] == 1 {
			start--
		}
		for i < len(text)-1 && f.inside[text[i]] == 1 {
			i++
		}
		run := text[start : i+1]
		if changed := change(run); changed != run {
			out.WriteString(text[copied:start])
			out.WriteString(changed)
			copied = i + 1
		}
		marks = 0
	}
	if copied == 0 {
		return text
	}
	return out.String() + text[copied:]
}
