// Package jsonc reads JSON as people write it, with comments and trailing commas.
package jsonc

import (
	"bytes"
	"encoding/json"

	"github.com/tailscale/hujson"
)

// The lenient parser recurses without limit and takes a hundred times a file's
// size. No file that is written by hand is so large.
const (
	maxBytes    = 1 << 20
	maxBrackets = 100_000
)

// Standardize returns data as plain JSON, which past the limits it must be already.
// The error may quote data.
func Standardize(data []byte) ([]byte, error) {
	switch {
	case json.Valid(data):
		return data, nil
	case len(data) > maxBytes || bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) > maxBrackets:
		return nil, json.Unmarshal(data, new(json.RawMessage))
	}
	return hujson.Standardize(append(data, '\n')) // which ends a comment on the last line
}
