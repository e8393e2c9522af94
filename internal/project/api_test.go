package project

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite api.txt")

// A line that leaves api.txt breaks someone's program, and so does a line that
// adds a method to an interface.
func TestAPIIsAsRecorded(t *testing.T) {
	const path = root + "/api.txt"
	var paths []string
	for _, p := range goList(t, "./...") {
		if public(p) {
			paths = append(paths, p.ImportPath)
		}
	}
	exports := map[string]string{}
	for _, p := range goList(t, append([]string{"-export"}, paths...)...) {
		exports[p.ImportPath] = p.Export
	}
	imports := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	var lines []string
	for _, path := range paths {
		p, err := imports.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		lines = append(lines, describe(p)...)
	}
	slices.Sort(lines)
	if *update {
		if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	recorded := strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range recorded {
		if !slices.Contains(lines, line) {
			t.Errorf("BREAKING, gone or changed: %s", line)
		}
	}
	for _, line := range lines {
		if !slices.Contains(recorded, line) {
			t.Errorf("not recorded (run go test ./internal/project -update): %s", line)
		}
	}
}

// describe returns one line for each exported name, field and method.
func describe(p *types.Package) (lines []string) {
	qualify := func(other *types.Package) string {
		if other == p {
			return ""
		}
		return other.Name()
	}
	show := func(t types.Type) string { return types.TypeString(t, qualify) }
	add := func(format string, args ...any) {
		lines = append(lines, strings.TrimPrefix(p.Path(), "github.com/gyregraph/")+": "+fmt.Sprintf(format, args...))
	}
	for _, name := range p.Scope().Names() {
		object := p.Scope().Lookup(name)
		named, isNamed := object.Type().(*types.Named)
		if _, isType := object.(*types.TypeName); !object.Exported() {
			continue
		} else if !isType || !isNamed {
			add("%s", types.ObjectString(object, qualify))
			continue
		}
		var receiver types.Type = types.NewPointer(named)
		switch underlying := named.Underlying().(type) {
		case *types.Struct:
			add("type %s struct", show(named))
			for field := range underlying.Fields() {
				if field.Exported() {
					add("field %s.%s %s", name, field.Name(), show(field.Type()))
				}
			}
		case *types.Interface:
			add("type %s interface with %d methods", show(named), underlying.NumMethods())
			receiver = named
		default:
			add("type %s %s", show(named), show(underlying))
		}
		for method := range types.NewMethodSet(receiver).Methods() {
			if method.Obj().Exported() {
				add("method %s.%s%s", name, method.Obj().Name(), strings.TrimPrefix(show(method.Type()), "func"))
			}
		}
	}
	return lines
}
