package approval

import (
	"encoding/json"
	"strings"

	"github.com/gyregraph/gyre/internal/codec"
)

// RequestIn returns the request in a question, or nil if it asks for no approval.
func RequestIn(value, schema json.RawMessage) *Request {
	var request Request
	if codec.UnmarshalStrict(value, &request) != nil || request.Tool == "" {
		return nil
	}
	var answer struct {
		Properties map[string]json.RawMessage `json:"properties"`
	}
	if codec.Unmarshal(schema, &answer) != nil || answer.Properties["decision"] == nil {
		return nil
	}
	return &request
}

var yesOrNo = map[string]bool{"y": true, "yes": true, "true": true, "approve": true, "n": false, "no": false, "false": false, "reject": false}

// Readings lists what a person's text may mean as an answer, the likeliest first:
// JSON, the text itself, and what its words say about a call or about anything else.
func Readings(text string, aboutCall bool) []any {
	text = strings.TrimSpace(text)
	var readings []any
	if json.Valid([]byte(text)) {
		readings = append(readings, json.RawMessage(text))
	}
	readings = append(readings, text)
	word, rest, _ := strings.Cut(text, " ")
	word = strings.ToLower(strings.TrimRight(word, ",.:!"))
	switch yes, known := yesOrNo[word]; {
	case !aboutCall && known && rest == "":
		readings = append(readings, yes)
	case !aboutCall:
	case yes && rest == "": // "yes, but only half" approves nothing
		readings = append(readings, Answer{Decision: Approved})
	case known && !yes:
		readings = append(readings, Answer{Decision: Rejected, Reason: strings.TrimSpace(rest)})
	case (word == "edit" || word == "e") && json.Valid([]byte(rest)):
		readings = append(readings, Answer{Decision: Edited, Args: json.RawMessage(rest)})
	}
	return readings
}
