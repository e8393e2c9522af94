package shape

import (
	"errors"
	"regexp"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

var (
	// trail matches the validator's way down to a fault, whose last stop says it
	// all, and a keyword that the message after it makes plain.
	trail = regexp.MustCompile(`^validating root: (?:validating (/\S*): )*(?:type: |enum: |required: )?`)
	stop  = regexp.MustCompile(`/properties/[^/]*|/items|/additionalProperties`)
)

// Validate holds a decoded JSON value to a schema. Its error names the member
// at fault as the value has it, as in "lines[].price", not as the schema does.
func Validate(schema *jsonschema.Resolved, value any) error {
	err := schema.Validate(value)
	if err == nil {
		return nil
	}
	found := trail.FindStringSubmatch(err.Error())
	if found == nil {
		return err
	}
	fault := strings.Replace(err.Error()[len(found[0]):], "<invalid reflect.Value>", "null", 1)
	var path string
	for _, step := range stop.FindAllString(found[1], -1) {
		if name, named := strings.CutPrefix(step, "/properties/"); named {
			path += "." + name
		} else {
			path += "[]"
		}
	}
	if path == "" {
		return errors.New(fault)
	}
	return errors.New(strings.TrimPrefix(path, ".") + ": " + fault)
}
