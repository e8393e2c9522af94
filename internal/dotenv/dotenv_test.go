package dotenv

import (
	"strings"
	"testing"
)

func TestBackslashes(t *testing.T) {
	for written, want := range map[string]string{
		`"C:\Users\me\notes"`:        `C:\Users\me\notes`,
		`"C:\new\repo" # it's "new"`: `C:\new\repo`,
		`"C:\notes\"`:                `C:\notes\`,
		`'C:\notes\'`:                `C:\notes\`,
		`"C:\"`:                      `C:\`,
		`C:\new`:                     `C:\new`,
		`"C:\\Users\\me"`:            `C:\Users\me`,
		`"\\nas\reports"`:            `\\nas\reports`,
		`".\notes"`:                  `.\notes`,
		`"C:\Ada's notes\new"`:       `C:\Ada's notes\new`,
		`"one\ntwo \"2\" \$X"`:       "one\ntwo \"2\" $X",
		`'\d+'`:                      `\d+`,
	} {
		file, err := Parse("A=1\nexport DIR = " + written + "\nB=\"2\"\n")
		if err != nil || file.Values["DIR"] != want || file.Values["B"] != "2" {
			t.Errorf("%s gives %q, %v", written, file.Values, err)
		}
	}
}

func TestErrorsNameTheLineAndNoKey(t *testing.T) {
	for text, line := range map[string]string{
		"A=1\nsk-hush\nB=hush\n":          "line 2 ",
		"A='one\ntwo'\n\nB=\"hush\nC=3\n": "line 4 ",
		"A=1\nhush":                       "line 2 ",
		"A=1\n\nB=\"hush\\Users\\new\"":   "line 3 ",
		"A=1\nB=hu\x00sh":                 "line 2 ",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), line) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestWhatLooksLikeAVariableIsReported(t *testing.T) {
	for text, want := range map[string]string{
		"A=hush$HUSH\n":             "A",
		"A=1\nB=\"hush${C}\"\nC=2":  "B",
		"A=hush$1x\n":               "A",
		"A=1\nB=$A\nC='$D' # $E\n":  "",
		"A=\"\\$B\"\nC=hush$hush\n": "",
	} {
		if file, err := Parse(text); err != nil || strings.Join(file.Incomplete, " ") != want {
			t.Errorf("%q: got %q, %v; want %q", text, file.Incomplete, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("A='b\nC=d")
	f.Add("A=\"C:\\b\\\"\nC=${A}")
	f.Fuzz(func(t *testing.T, text string) {
		file, _ := Parse(text)
		for name, value := range file.Values {
			if name == "" || strings.Contains(value, shield) {
				t.Errorf("%q sets %q to %q", text, name, value)
			}
		}
	})
}
