package schema

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gyregraph/gyre/chat"
)

// repeated joins n copies of a format, each given its number.
func repeated(n int, format string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(parts, ",")
}

func nested(n int, open, end string) string {
	return `{"properties":{"a":` + strings.Repeat(open, n) + `{"type":"string"}` + strings.Repeat(end, n) + `}}`
}

// A tool's schema may come from any MCP server.
func TestFittingStaysInProportionToTheSchema(t *testing.T) {
	const n = 30_000
	large := `{"description":"` + strings.Repeat("x", 100_000) + `"}`
	for name, schema := range map[string]string{
		"maps of maps":      nested(22, `{"type":"object","additionalProperties":`, `}`),
		"deep lists":        nested(3000, `{"type":"array","items":`, `}`),
		"many required":     `{"required":[` + repeated(n, `"p%d"`) + `],"properties":{` + repeated(n, `"p%d":{}`) + `}}`,
		"many odd names":    `{"properties":{` + repeated(n, `"p %d":{}`) + `}}`,
		"many keywords":     `{` + repeated(n, `"k%d":1`) + `}`,
		"many alternatives": `{"anyOf":[` + repeated(n/10, `{"properties":{"p":{"const":%d}}}`) + `]}`,
		"many references":   `{"$defs":{"d":` + large + `},"properties":{` + repeated(1000, `"p%d":{"$ref":"#/$defs/d"}`) + `}}`,
	} {
		for _, form := range []chat.SchemaForm{chat.SchemasFull, chat.SchemasPlain, chat.SchemasInWords} {
			t.Run(fmt.Sprint(name, " ", form), func(t *testing.T) {
				fitted, err := Fit([]byte(schema), form, true)
				if err != nil || len(fitted) > 20*len(schema) {
					t.Errorf("%d bytes became %d: %v", len(schema), len(fitted), err)
				}
			})
		}
	}
}
