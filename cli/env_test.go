package cli

import (
	"maps"
	"os"
	"strings"
	"testing"
)

func TestEnvAsPeopleSaveIt(t *testing.T) {
	sh := newShell(t)
	want := map[string]string{"A": "héllo", "B": "two words", "C": "$x#y"}
	for name, content := range savedForms("# keys\nA=héllo\nexport B = \"two words\" # why\nC='$x#y'\n") {
		sh.write(".env", content)
		if got, err := parseEnv(must(readText(".env", nil, maxEnv))); !maps.Equal(got, want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestEnvErrorsNameTheLineAndNoKey(t *testing.T) {
	for text, line := range map[string]string{
		"A=1\nsk-hush\nB=hush\n":          "line 2 ",
		"A='one\ntwo'\n\nB=\"hush\nC=3\n": "line 4 ",
		"A=1\nhush":                       "line 2 ",
	} {
		if _, err := parseEnv(text); err == nil || !strings.Contains(err.Error(), line) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q: %v", text, err)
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
		_, _ = parseEnv(text)
		if in, err := parseInput(g, text); err != nil && !isUsage(err) || err == nil && in == nil {
			t.Errorf("%q is neither input nor a named mistake: %v", text, err)
		}
	})
}

func TestEnvDoesNotDropWhatLooksLikeAVariable(t *testing.T) {
	for text, want := range map[string]string{
		"A=hush$HUSH\n":             "A",
		"A=1\nB=\"hush${C}\"\nC=2":  "B",
		"A=hush$1x\n":               "A",
		"A=1\nB=$A\nC='$D' # $E\n":  "",
		"A=\"\\$B\"\nC=hush$hush\n": "",
	} {
		if got := withLostText(text, must(parseEnv(text))); strings.Join(got, " ") != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
	newShell(t).write(".env", "GYRE_TEST_LOST=hush$HUSH\n")
	if err := loadEnv(".env"); err == nil || !strings.Contains(err.Error(), "GYRE_TEST_LOST") || strings.Contains(strings.ToLower(err.Error()), "hush") {
		t.Error(err)
	}
}
