package draw

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"os"
	"slices"

	"github.com/go-text/typesetting/di"
	"github.com/go-text/typesetting/font"
	"github.com/go-text/typesetting/fontscan"
	"github.com/go-text/typesetting/language"
	"github.com/go-text/typesetting/shaping"
	"golang.org/x/image/font/gofont/goregular"
	"golang.org/x/image/math/fixed"
)

// A text is one line, set in whichever fonts have its characters.
type text struct {
	content     string
	size, width float64
	glyphs      []glyph
	missing     []rune // that no font can draw
}

// A glyph is an outline at its place in a line. Its y axis points up.
type glyph struct {
	outline font.GlyphOutline
	origin  point
	scale   float64
}

// A typesetter prefers the built-in font, so that most pictures are the same on
// every machine, and looks at the system's fonts only for what that lacks.
type typesetter struct {
	builtIn   *font.Face
	system    *fontscan.FontMap
	segmenter shaping.Segmenter
	shaper    shaping.HarfbuzzShaper
}

func newTypesetter() (*typesetter, error) {
	face, err := font.ParseTTF(bytes.NewReader(goregular.TTF))
	return &typesetter{builtIn: face}, err
}

// ResolveFace implements [shaping.Fontmap].
func (t *typesetter) ResolveFace(r rune) *font.Face {
	if _, ok := t.builtIn.NominalGlyph(r); ok {
		return t.builtIn
	}
	if t.system == nil {
		t.system = systemFonts()
	}
	t.system.SetScript(language.LookupScript(r))
	if face := t.system.ResolveFace(r); face != nil {
		return face
	}
	return t.builtIn
}

// systemFonts has none if they cannot be read, and then characters count as missing.
func systemFonts() *fontscan.FontMap {
	// The library must store its index, and a service often has no cache folder to write to.
	dir, _ := os.UserCacheDir()
	if !writable(dir) {
		dir, _ = os.MkdirTemp("", "gyre-fonts-")
		defer os.RemoveAll(dir)
	}
	fonts := fontscan.NewFontMap(log.New(io.Discard, "", 0))
	_ = fonts.UseSystemFonts(dir)
	fonts.SetQuery(fontscan.Query{Families: []string{fontscan.SansSerif}})
	return fonts
}

func writable(dir string) bool {
	probe, err := os.MkdirTemp(dir, "gyre-")
	return err == nil && os.Remove(probe) == nil && dir != ""
}

// Lines are shaped at this size and scaled down, since the shaper rounds.
const shapingSize = 512

// A longer line is cut, since no picture has room for it.
const maxCharacters = 100

func (t *typesetter) set(content string, size float64) text {
	if short := fmt.Sprintf("%.*s", maxCharacters, content); len(short) < len(content) {
		content = short + "…"
	}
	line := text{content: visible(content), size: size}
	runes := []rune(line.content)
	if len(runes) == 0 {
		return line
	}
	var runs []shaping.Output
	whole := shaping.Input{Text: runes, RunEnd: len(runes), Direction: di.DirectionLTR, Size: fixed.I(shapingSize)}
	for _, run := range t.segmenter.Split(whole, t) {
		runs = append(runs, t.shaper.Shape(run))
	}
	for _, run := range inVisualOrder(runs) {
		for _, g := range run.Glyphs {
			line.add(run.Face, g, runes[g.TextIndex()])
		}
	}
	return line
}

// inVisualOrder reverses each stretch of runs that is read from right to left.
func inVisualOrder(runs []shaping.Output) []shaping.Output {
	start := 0
	for i := range len(runs) + 1 {
		if i == len(runs) || runs[i].Direction.Progression() == di.FromTopLeft {
			slices.Reverse(runs[start:i])
			start = i + 1
		}
	}
	return runs
}

func (t *text) add(face *font.Face, g shaping.Glyph, r rune) {
	points := func(v fixed.Int26_6) float64 { return float64(v) / 64 * t.size / shapingSize }
	outline, ok := face.GlyphDataOutline(g.GlyphID)
	if !ok || g.GlyphID == 0 {
		t.missing = append(t.missing, r)
		t.width += t.size // the viewer of an SVG may have the font
		return
	}
	origin := point{t.width + points(g.XOffset), points(g.YOffset)}
	t.glyphs = append(t.glyphs, glyph{outline, origin, t.size / float64(face.Upem())})
	t.width += points(g.Advance)
}
