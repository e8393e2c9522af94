package workspace

import (
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

// A shape finds where an expression that has no word might match, several times
// as fast as package regexp. It knows rows of character classes, of which every
// match holds one, and follows them all at once with a bit for each class: the
// Shift-And algorithm.
type shape struct {
	fits        [256]uint64 // by a character's first byte, the classes that may hold it
	first, last uint64      // the classes that begin and end a row
}

const maxClasses = 64

type (
	class []rune // the two ends of each of its ranges
	row   []class
)

// newShape returns nil if the expression has no rows that fit.
func newShape(re *syntax.Regexp) *shape {
	rows := neededRows(re.Simplify())
	if len(rows) > maxClasses {
		return nil
	}
	s := new(shape)
	next := 0
	for _, r := range rows {
		if len(r) == 0 {
			return nil
		}
		s.first |= 1 << next
		for _, c := range r[:min(len(r), maxClasses/len(rows))] {
			s.add(c, 1<<next)
			next++
		}
		s.last |= 1 << (next - 1)
	}
	return s
}

// add takes all characters beyond ASCII for one.
func (s *shape) add(c class, bit uint64) {
	for ends := range slices.Chunk(c, 2) {
		high := ends[1]
		if high >= utf8.RuneSelf {
			high = 255
		}
		for b := min(ends[0], utf8.RuneSelf); b <= high; b++ {
			s.fits[b] |= bit
		}
	}
}

// next returns where a row next ends, or the end of the text.
func (s *shape) next(text []byte, from int) int {
	first, last := s.first, s.last
	var reached uint64
	for i, b := range text[from:] {
		if !utf8.RuneStart(b) {
			continue
		}
		reached = (reached<<1 | first) & s.fits[b]
		if reached&last != 0 {
			return from + i
		}
	}
	return len(text)
}

// neededRows returns a row for each of the expression's alternatives.
func neededRows(re *syntax.Regexp) []row {
	switch re.Op {
	case syntax.OpCapture:
		return neededRows(re.Sub[0])
	case syntax.OpAlternate:
		var rows []row
		for _, alternative := range re.Sub {
			rows = append(rows, neededRows(alternative)...)
		}
		return rows
	}
	rows := extend([]row{nil}, re)
	return []row{slices.MaxFunc(rows, func(a, b row) int { return len(a) - len(b) })}
}

// extend adds an expression to the last row, and starts a new one wherever the
// number of characters varies.
func extend(rows []row, re *syntax.Regexp) []row {
	last := &rows[len(rows)-1]
	switch re.Op {
	case syntax.OpCharClass:
		*last = append(*last, re.Rune)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		*last = append(*last, class{0, '\n' - 1, '\n' + 1, unicode.MaxRune})
	case syntax.OpLiteral:
		for _, r := range re.Rune {
			*last = append(*last, inAnyCase(r))
		}
	case syntax.OpConcat, syntax.OpCapture:
		for _, part := range re.Sub {
			rows = extend(rows, part)
		}
	case syntax.OpPlus:
		rows = append(extend(rows, re.Sub[0]), nil)
	default:
		rows = append(rows, nil)
	}
	return rows
}

func inAnyCase(r rune) class {
	c := class{r, r}
	for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
		c = append(c, other, other)
	}
	return c
}
