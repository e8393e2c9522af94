package draw

import (
	"bufio"
	"fmt"
	"html"
	"io"
	"strings"

	"github.com/gyregraph/gyre"
)

// SVG writes the graph as a vector image. Names stay text, in the viewer's fonts.
func SVG(w io.Writer, t gyre.Topology) error {
	s, err := compose(t)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, `<svg xmlns="http://www.w3.org/2000/svg" width="%.0f" height="%.0f" viewBox="%.0f 0 %.0f %.0f" role="img"`+
		` font-family="Go, Helvetica, Arial, sans-serif" text-anchor="middle" stroke-width="%g" stroke-linecap="round">`+"\n",
		s.width, s.height, s.left, s.width, s.height, lineWidth)
	fmt.Fprintf(out, `<rect x="%.0f" width="100%%" height="100%%" fill="%s"/>`+"\n", s.left, paper)
	writeBoxes(out, s.boxes)
	for _, a := range s.arrows {
		dots := ""
		if a.dotted {
			dots = fmt.Sprintf(` stroke-width="%g" stroke-dasharray="0 %g"`, dotWidth, dotGap)
		}
		fmt.Fprintf(out, `<path d="%s" fill="none" stroke="%s"%s/>`+"\n", pathData(a.curve, "C"), edgeInk, dots)
		fmt.Fprintf(out, `<path d="%sZ" fill="%s" stroke="%[2]s"/>`+"\n", pathData(a.head, "L"), edgeInk)
	}
	writeBoxes(out, s.backings)
	for _, l := range s.labels {
		fmt.Fprintf(out, `<text x="%.1f" y="%.1f" font-size="%g" fill="%s">%s</text>`+"\n",
			l.centre.x, l.baseline(), l.size, l.colour, html.EscapeString(l.content))
	}
	fmt.Fprintln(out, "</svg>")
	return out.Flush()
}

func writeBoxes(w io.Writer, boxes []box) {
	for _, b := range boxes {
		fmt.Fprintf(w, `<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" rx="%g" fill="%s" stroke="%s"/>`+"\n",
			b.corner.x, b.corner.y, b.width, b.height, b.radius, b.fill, b.stroke)
	}
}

// pathData moves to the first point and passes the others to one command.
func pathData(points []point, command string) string {
	var b strings.Builder
	for i, p := range points {
		fmt.Fprintf(&b, "%s%.1f,%.1f", [...]string{"M", command, " "}[min(i, 2)], p.x, p.y)
	}
	return b.String()
}
