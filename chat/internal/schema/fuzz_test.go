package schema

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/gyregraph/gyre/chat"
)

func FuzzFit(f *testing.F) {
	f.Add(`{"anyOf":[{"$ref":"#"},{"properties":{"a b":{"items":[true],"required":true}}}],"allOf":[{"$ref":"#/anyOf/1"}]}`)
	f.Add(`{"properties":{"a":{"$ref":"#/$defs/a","enum":[1]}},"$defs":{"a":{"oneOf":[{"$ref":"#/$defs/a"}],"type":["null"]}}}`)
	f.Add(`{"properties":{"a":{"$ref":"#/default"}},"default":{"required":[1],"anyOf":[2]},"additionalProperties":{"const":1}}`)
	f.Fuzz(func(t *testing.T, schema string) {
		for form := range chat.SchemasInWords + 1 {
			fitted, err := Fit([]byte(schema), form, true)
			if err != nil {
				return
			}
			var top struct{ Properties json.RawMessage }
			if err := json.Unmarshal(fitted, &top); err != nil || top.Properties == nil {
				t.Fatalf("got %s: %v", fitted, err)
			}
			if tight, ok := (Grammar{AllRequired: true, Recursive: true}).Tighten(fitted); ok && !json.Valid(tight) {
				t.Fatalf("got %s", tight)
			}
		}
	})
}

// Each definition uses the next one twice, so inlining them all would never end.
func TestReferencesCannotBlowASchemaUp(t *testing.T) {
	var definitions []string
	for i := range 60 {
		next := fmt.Sprintf(`{"$ref":"#/$defs/d%d"}`, i+1)
		definitions = append(definitions, fmt.Sprintf(`"d%d":{"allOf":[%s,%[2]s],"properties":{"a":%[2]s,"b":%[2]s}}`, i, next))
	}
	schema := `{"$ref":"#/$defs/d0","$defs":{` + strings.Join(definitions, ",") + `}}`
	fitted, err := Fit([]byte(schema), chat.SchemasPlain, false)
	if err != nil || len(fitted) > 1<<20 {
		t.Errorf("got %d bytes, %v", len(fitted), err)
	}
}
