package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/gyregraph/gyre"
)

const (
	maxMatches     = 200
	maxMatchedLine = 300 // characters
	filesPerJob    = 64
)

type globArgs struct {
	Pattern string `json:"pattern" jsonschema:"Such as *.go, which matches at any depth, or cmd/**/*.{go,md}."`
	Path    string `json:"path,omitempty" jsonschema:"The folder to search. By default the whole workspace."`
}

func (w *Workspace) glob(ctx context.Context, s *FileState, args globArgs) (string, gyre.Update, error) {
	start, err := w.clean(args.Path)
	if err != nil {
		return "", nil, err
	}
	var found []string
	err = walkFrom(ctx, w.files(s), start, w.relative(args.Pattern), func(_ folder, base string, names []string) bool {
		for _, name := range names {
			found = append(found, base+name)
		}
		return len(found) <= maxEntries
	})
	return firstOf(found, maxEntries, "No file matches."), nil, err
}

// relative rewrites the ways in which a model may start a glob at the top.
func (w *Workspace) relative(glob string) string {
	for _, top := range []string{w.dir + "/", "./"} {
		if rest, ok := strings.CutPrefix(glob, top); ok {
			return "/" + rest
		}
	}
	return glob
}

type grepArgs struct {
	Pattern    string `json:"pattern" jsonschema:"A regular expression in RE2 syntax, matched within each line."`
	Path       string `json:"path,omitempty" jsonschema:"The file or folder to search. By default the whole workspace."`
	Glob       string `json:"glob,omitempty" jsonschema:"Search only the files that match, such as *.go."`
	IgnoreCase bool   `json:"ignore_case,omitempty"`
	FilesOnly  bool   `json:"files_only,omitempty" jsonschema:"List the files that match, and not the lines."`
}

func (w *Workspace) grep(ctx context.Context, s *FileState, args grepArgs) (string, gyre.Update, error) {
	start, err := w.clean(args.Path)
	if err != nil {
		return "", nil, err
	}
	m, err := newMatcher(args.Pattern, args.IgnoreCase)
	if err != nil {
		return "", nil, err
	}
	g := &grep{matcher: m, filesOnly: args.FilesOnly}
	files := w.files(s)
	var lines []string
	switch data, err := files.read(start, nil); {
	case errors.Is(err, errIsFolder):
		lines, err = g.folder(ctx, files, start, w.relative(cmp.Or(args.Glob, "*")))
		if err != nil {
			return "", nil, err
		}
	case err != nil:
		return "", nil, err
	default:
		lines = g.file(nil, start, &buffers{file: data})
	}
	text := firstOf(lines, maxMatches, "Nothing matches.")
	if n := g.tooLarge.Load(); n > 0 {
		text += fmt.Sprintf("\n[%d file(s) over %d MiB were not searched.]", n, maxFile>>20)
	}
	return text, nil, nil
}

// A grep is one search for lines.
type grep struct {
	*matcher
	filesOnly bool
	found     atomic.Int64
	tooLarge  atomic.Int64
}

// buffers hold a file, and the same in lower case.
type buffers struct{ file, lower []byte }

var spareBuffers = sync.Pool{New: func() any { return new(buffers) }}

// folder searches files in parallel. Every job that starts also finishes, so
// the first matches are the same whichever job is quickest.
func (g *grep) folder(ctx context.Context, top folder, start, glob string) ([]string, error) {
	var results []*[]string // of each job, in order
	var jobs errgroup.Group
	jobs.SetLimit(runtime.GOMAXPROCS(0))
	err := walkFrom(ctx, top, start, glob, func(dir folder, base string, names []string) bool {
		for some := range slices.Chunk(names, filesPerJob) {
			own, err := dir.enter(".") // since the walk will close dir
			if err != nil {
				return true
			}
			lines := new([]string)
			results = append(results, lines)
			jobs.Go(func() error {
				defer own.close()
				*lines = g.files(own, base, some)
				return nil
			})
			if g.found.Load() > maxMatches || ctx.Err() != nil {
				return false
			}
		}
		return true
	})
	_ = jobs.Wait() // none fails
	var lines []string
	for _, result := range results {
		lines = append(lines, *result...)
	}
	return lines, cmp.Or(err, ctx.Err())
}

func (g *grep) files(dir folder, base string, names []string) []string {
	b := spareBuffers.Get().(*buffers)
	defer spareBuffers.Put(b)
	var lines []string
	for _, name := range names {
		data, err := dir.read(name, b.file)
		if errors.Is(err, errHuge) {
			g.tooLarge.Add(1)
		}
		if err == nil && len(lines) <= maxMatches {
			b.file = data
			lines = g.file(lines, path.Join(base, name), b)
		}
	}
	g.found.Add(int64(len(lines)))
	return lines
}

// file adds the matches in the file that b holds.
func (g *grep) file(lines []string, name string, b *buffers) []string {
	for number, line := range g.lines(b) {
		if g.filesOnly {
			return append(lines, name)
		}
		lines = append(lines, fmt.Sprintf("%s:%d:%s", name, number, shorten(hideKeys(string(line)), maxMatchedLine)))
		if len(lines) > maxMatches {
			break
		}
	}
	return lines
}
