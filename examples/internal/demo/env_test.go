package demo

import (
	"maps"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestEnvAsPeopleSaveIt(t *testing.T) {
	const clean = "# keys\nOPENAI_API_KEY=sk-1\nOPENAI_MODEL=qwen3:8b\nDEEPSEEK_API_KEY=\n"
	want := map[string]string{"OPENAI_API_KEY": "sk-1", "OPENAI_MODEL": "qwen3:8b", "DEEPSEEK_API_KEY": ""}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"clean":        clean,
		"BOM":          "\ufeff" + clean,
		"UTF-16":       utf16,
		"Latin-1":      "# cl\xe9s\n" + clean,
		"CRLF":         strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":           strings.ReplaceAll(clean, "\n", "\r"),
		"no last end":  strings.TrimSpace(clean),
		"blank lines":  strings.ReplaceAll(clean, "\n", " \n\n\t"),
		"lower case":   strings.ToLower(clean),
		"spaced":       strings.ReplaceAll(clean, "=", " = "),
		"exported":     strings.ReplaceAll(clean, "\nOPENAI", "\nexport OPENAI"),
		"quoted":       strings.ReplaceAll(clean, "sk-1", `"sk-1 "`),
		"with remarks": strings.ReplaceAll(clean, "\n", " # yours # here\n"),
	} {
		if got, err := parseEnv([]byte(text)); !maps.Equal(got, want) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestEnvErrorsNameThePlaceAndNoKey(t *testing.T) {
	for text, want := range map[string]string{
		"A=1\nOPENAI_API_KEY sk-secret":              "line 2",
		"A=1\n\nsecret":                              "line 3",
		"My keys!\nOPENAI_API_KEY=sk-secret":         "line 1",
		"set OPENAI_API_KEY=sk-secret":               "line 1",
		"A=\"1\n2\"\nOPENAI_API_KEY=\"sk-secret":     "line 3",
		"OPENAI_API_KEY=“sk-secret”":                 "OPENAI_API_KEY",
		"OPENAI_API_KEY=sk-secret;":                  "OPENAI_API_KEY",
		"OPENAI_API_KEY=secret\nopenai_api_key=sk-2": "twice",
	} {
		_, err := parseEnv([]byte(text))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q gave %v, want %s", text, err, want)
		}
	}
}
