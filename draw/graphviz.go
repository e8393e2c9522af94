package draw

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/goccy/go-graphviz"

	"github.com/gyregraph/gyre/internal/codec"
)

// A layout is the part of Graphviz's JSON output that says where things go.
// Its unit is the point, and its y axis points up.
type layout struct {
	Bounds  numbers `json:"bb"`
	Objects []struct {
		Name   string  `json:"name"`
		Centre numbers `json:"pos"` // of a node
		Bounds numbers `json:"bb"`  // of a cluster
		Label  numbers `json:"lp"`
	} `json:"objects"`
	Edges []struct {
		ID    string      `json:"id"`
		Line  []operation `json:"_draw_"`
		Head  []operation `json:"_hdraw_"`
		Label numbers     `json:"lp"`
	} `json:"edges"`
}

// An operation is a step of drawing. Only those that make a shape have points.
type operation struct {
	Points [][2]float64 `json:"points"`
}

// numbers are written as in "0,0,54,108". Missing ones are zero.
type numbers [4]float64

func (n *numbers) UnmarshalText(text []byte) (err error) {
	fields := strings.FieldsFunc(string(text), func(r rune) bool { return r == ',' })
	for i := 0; i < min(len(fields), len(n)) && err == nil; i++ {
		n[i], err = strconv.ParseFloat(fields[i], 64)
	}
	return err
}

// A process has one instance of Graphviz, which is not safe for concurrent use.
var (
	graphvizMu   sync.Mutex
	openGraphviz = sync.OnceValues(func() (*graphviz.Graphviz, error) { return graphviz.New(context.Background()) })
)

// runGraphviz lays out DOT source. Nothing else is taken from the library,
// whose own PNGs lack their lines and whose text has no fallback fonts.
func runGraphviz(source string) (l layout, err error) {
	graphvizMu.Lock()
	defer graphvizMu.Unlock()
	engine, err := openGraphviz()
	if err != nil {
		return l, err
	}
	graph, err := graphviz.ParseBytes([]byte(source))
	if err != nil {
		return l, err
	}
	defer func() { err = errors.Join(err, graph.Close()) }()
	var out bytes.Buffer
	if err := engine.Render(context.Background(), graph, "json", &out); err != nil {
		return l, fmt.Errorf("layout: %w", err)
	}
	return l, codec.Unmarshal(out.Bytes(), &l)
}
