package shape

import (
	"errors"
	"regexp"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

var (
	// stop matches one stop on the validator's way down to a fault: the address
	// of a schema, or the choice between a pointer's value and null.
	stop = regexp.MustCompile(`^validating (root|/\S*): (?:anyOf: did not validate against any of \[[^\]]*\]:\n)?`)
	// nullAlternative matches the complaint that a pointer's value is not null either.
	nullAlternative = regexp.MustCompile(`\nvalidating /\S*/anyOf/1: type: .* want "null"$`)
	// plainKeyword matches a keyword that the message after it makes plain.
	plainKeyword = regexp.MustCompile(`^(?:type|enum|required): `)
	// lastStep matches an address that leads one level into the value.
	lastStep = regexp.MustCompile(`(?:/properties/([^/]*)|/items|/additionalProperties)$`)
)

// Validate holds a decoded JSON value to a schema. Its error names the member
// at fault as the value has it, as in "lines[].price", not as the schema does.
func Validate(schema *jsonschema.Resolved, value any) error {
	err := schema.Validate(value)
	if err == nil {
		return nil
	}
	fault, path := err.Error(), ""
	for found := stop.FindStringSubmatch(fault); found != nil; found = stop.FindStringSubmatch(fault) {
		if strings.HasSuffix(found[0], "\n") && !nullAlternative.MatchString(fault) {
			break // a choice between two real alternatives is told in full
		}
		fault = fault[len(found[0]):]
		if strings.HasSuffix(found[0], "\n") {
			fault = nullAlternative.ReplaceAllString(fault, "")
		}
		path += stepOf(found[1])
	}
	fault = plainKeyword.ReplaceAllString(fault, "")
	fault = strings.Replace(fault, "<invalid reflect.Value>", "null", 1)
	if path == "" {
		return errors.New(fault)
	}
	return errors.New(strings.TrimPrefix(path, ".") + ": " + fault)
}

// stepOf returns what reaching a schema's address adds to the path in the value.
func stepOf(address string) string {
	step := lastStep.FindStringSubmatch(address)
	switch {
	case step == nil:
		return ""
	case step[1] != "":
		return "." + step[1]
	}
	return "[]"
}
