package cli

import (
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/gyregraph/gyre/internal/dotenv"
)

func TestEnvAsPeopleSaveIt(t *testing.T) {
	sh := newShell(t)
	want := map[string]string{"A": "héllo", "B": "two words", "C": "$x#y"}
	for name, content := range savedForms("# keys\nA=héllo\nexport B = \"two words\" # why\nC='$x#y'\n") {
		sh.write(".env", content)
		if got, err := dotenv.Parse(must(readText(".env", nil, maxEnv))); !maps.Equal(got.Values, want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestEnvMayBeAFolder(t *testing.T) {
	newShell(t)
	if err := os.Mkdir(".env", 0o700); err != nil {
		t.Fatal(err)
	}
	if err := loadEnv(".env"); err != nil {
		t.Error(err)
	}
}

func FuzzInput(f *testing.F) {
	for _, seed := range []string{`{"task": "x",}`, "/* a", "// a\n[{", "A='b\nC=d", "\xff\xfea\x00"} {
		f.Add(seed)
	}
	g := jobGraph().JSON()
	f.Fuzz(func(t *testing.T, raw string) {
		text, err := readText("-", strings.NewReader(raw), maxInput)
		if err != nil {
			return
		}
		if in, err := parseInput(g, text); err != nil && !isUsage(err) || err == nil && in == nil {
			t.Errorf("%q is neither input nor a named mistake: %v", text, err)
		}
	})
}

func TestEnvDoesNotDropWhatLooksLikeAVariable(t *testing.T) {
	newShell(t).write(".env", "GYRE_TEST_LOST=hush$HUSH\n")
	if err := loadEnv(".env"); err == nil || !strings.Contains(err.Error(), "GYRE_TEST_LOST") || strings.Contains(strings.ToLower(err.Error()), "hush") {
		t.Error(err)
	}
}
