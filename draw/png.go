package draw

import (
	"fmt"
	"io"
	"math"
	"slices"

	"git.sr.ht/~sbinet/gg"
	"github.com/go-text/typesetting/font/opentype"

	"github.com/gyregraph/gyre"
)

const maxPixels = 40e6

// PNG writes the graph as an image, at two pixels to a point unless it is huge.
// Characters beyond Latin, Greek and Cyrillic come from the system's fonts. If
// none has them, nothing is written and the error wraps [ErrNoFont].
func PNG(w io.Writer, t gyre.Topology) error {
	s, err := compose(t)
	if err != nil {
		return err
	}
	for _, l := range s.labels {
		if len(l.missing) > 0 {
			return fmt.Errorf("draw: %w %q of %q: install one that does (for Chinese, Noto Sans CJK or WenQuanYi), or draw SVG",
				ErrNoFont, string(slices.Compact(l.missing)), l.content)
		}
	}
	scale := min(2, math.Sqrt(maxPixels/(s.width*s.height)))
	if scale < 0.75 {
		return fmt.Errorf("draw: %w legibly as PNG (%.0f by %.0f points): draw SVG", ErrTooLarge, s.width, s.height)
	}
	c := canvas{gg.NewContext(int(s.width*scale), int(s.height*scale)), scale}
	c.SetHexColor(paper)
	c.Clear()
	c.Scale(scale, scale)
	c.Translate(-s.left, 0)
	for _, b := range s.boxes {
		c.box(b)
	}
	for _, a := range s.arrows {
		c.arrow(a)
	}
	for _, b := range s.backings {
		c.box(b)
	}
	for _, l := range s.labels {
		c.label(l)
	}
	return c.EncodePNG(w)
}

type canvas struct {
	*gg.Context
	scale float64 // which gg does not apply to a line's width and dashes
}

func (c canvas) box(b box) {
	c.DrawRoundedRectangle(b.corner.x, b.corner.y, b.width, b.height, b.radius)
	c.fillAndStroke(b.fill, b.stroke)
}

func (c canvas) fillAndStroke(fill, stroke string) {
	c.SetHexColor(fill)
	c.FillPreserve()
	c.SetHexColor(stroke)
	c.SetLineWidth(lineWidth * c.scale)
	c.Stroke()
}

func (c canvas) arrow(a arrow) {
	for _, p := range a.head {
		c.LineTo(p.x, p.y)
	}
	c.ClosePath()
	c.fillAndStroke(edgeInk, edgeInk)
	if a.dotted {
		const dot = 1 // in pixels; gg draws nothing for a dash of no length
		c.SetLineWidth(dotWidth * c.scale)
		c.SetDash(dot, dotGap*c.scale-dot)
		defer c.SetDash()
	}
	for p := a.curve; len(p) >= 4; p = p[3:] {
		if len(p) == len(a.curve) {
			c.MoveTo(p[0].x, p[0].y)
		}
		c.CubicTo(p[1].x, p[1].y, p[2].x, p[2].y, p[3].x, p[3].y)
	}
	c.Stroke()
}

func (c canvas) label(l label) {
	for _, g := range l.glyphs {
		left := l.centre.x - l.width/2 + g.origin.x
		baseline := l.baseline() - g.origin.y
		for _, segment := range g.outline.Segments {
			var p [3]point
			for i, arg := range segment.Args {
				p[i] = point{left + float64(arg.X)*g.scale, baseline - float64(arg.Y)*g.scale}
			}
			switch segment.Op {
			case opentype.SegmentOpMoveTo:
				c.MoveTo(p[0].x, p[0].y)
			case opentype.SegmentOpLineTo:
				c.LineTo(p[0].x, p[0].y)
			case opentype.SegmentOpQuadTo:
				c.QuadraticTo(p[0].x, p[0].y, p[1].x, p[1].y)
			case opentype.SegmentOpCubeTo:
				c.CubicTo(p[0].x, p[0].y, p[1].x, p[1].y, p[2].x, p[2].y)
			}
		}
	}
	c.SetHexColor(l.colour)
	c.Fill()
}
