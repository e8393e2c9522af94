package project

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const (
	module = "github.com/gyregraph/gyre"
	root   = "../.."
)

type goPackage struct {
	ImportPath, Name, Export string
	Imports, Deps            []string
}

func goList(t *testing.T, args ...string) (packages []goPackage) {
	cmd := exec.CommandContext(t.Context(), "go", append([]string{"list", "-json=ImportPath,Name,Export,Imports,Deps"}, args...)...)
	cmd.Dir, cmd.Stderr = root, os.Stderr
	out, err := cmd.Output()
	for in := json.NewDecoder(bytes.NewReader(out)); err == nil && in.More(); {
		packages = append(packages, goPackage{})
		err = in.Decode(&packages[len(packages)-1])
	}
	if err != nil {
		t.Fatal(err)
	}
	return packages
}

// layers lists the folders from the top down, as docs/architecture.md does.
var layers = [][]string{
	{"cmd", "examples"},
	{"conformance"},
	{"cli"},
	{"server"},
	{"draw", "eval", "otelgyre", "gyretest", "record", "remote"},
	{"agent"},
	{"tool"},
	{"chat"},
	{"", "internal/calls"},
	{"internal/engine"},
	{"internal/journal"},
	{"sqlite", "postgres"},
	{"internal/sqldb", "internal/threadlog"},
	{"checkpoint", "store", "internal/ledger"},
	{"internal"},
}

func layerOf(path string) int {
	folder := strings.TrimPrefix(strings.TrimPrefix(path, module), "/")
	return slices.IndexFunc(layers, func(folders []string) bool {
		return slices.ContainsFunc(folders, func(f string) bool { return folder == f || strings.HasPrefix(folder, f+"/") })
	})
}

func TestImportsPointDown(t *testing.T) {
	for _, p := range goList(t, "./...") {
		if layerOf(p.ImportPath) < 0 {
			t.Errorf("%s is in no layer", p.ImportPath)
		}
		for _, imported := range p.Imports {
			if strings.HasPrefix(imported, module) && layerOf(imported) < layerOf(p.ImportPath) {
				t.Errorf("%s imports %s, which is above it", p.ImportPath, imported)
			}
		}
	}
}

func TestProgramsLinkOnlyWhatTheyImport(t *testing.T) {
	// Each heavy library, and the only importable packages that may bring it in.
	allowed := map[string][]string{
		"github.com/Azure/":                {"chat/azure"},
		"github.com/aws/":                  {"chat/bedrock"},
		"github.com/modelcontextprotocol/": {"tool/mcp", "server/mcp", "cli"},
		"github.com/a2aproject/":           {"server/a2a", "cli"},
		"go.temporal.io/":                  {"server/temporal"},
		"github.com/d2lang/":               {"draw"},
		"modernc.org/sqlite":               {"sqlite", "cli"},
		"github.com/jackc/pgx":             {"postgres", "cli", "server/temporal"},
	}
	for _, p := range goList(t, "./...") {
		if !public(p) {
			continue
		}
		for library, users := range allowed {
			links := slices.ContainsFunc(p.Deps, func(dep string) bool { return strings.HasPrefix(dep, library) })
			if links && !slices.Contains(users, strings.TrimPrefix(p.ImportPath, module+"/")) {
				t.Errorf("%s links %s", p.ImportPath, library)
			}
		}
		if p.ImportPath == module && slices.Contains(p.Deps, "net/http") {
			t.Error("the engine links net/http")
		}
	}
}

// public reports whether the package is one for users to import.
func public(p goPackage) bool {
	folders := strings.Split(p.ImportPath, "/")
	return p.Name != "main" && !slices.ContainsFunc(folders, func(f string) bool { return f == "internal" || f == "examples" || f == "conformance" })
}
