package codec

import (
	"bytes"
	"math/big"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// shortNumber matches the numbers that are cheap to work out exactly.
var shortNumber = regexp.MustCompile(`^-?\d{1,20}(\.\d{1,20})?([eE][+-]?\d{1,2})?$`)

// RespellWhole returns valid JSON with whole numbers such as 7.0 spelled as 7.
// They are integers to a schema, but not to Go. No number changes its value.
func RespellWhole(data []byte) []byte {
	var out []byte
	copied := 0
	dec := jsontext.NewDecoder(bytes.NewBuffer(data))
	for {
		token, err := dec.ReadToken()
		if err != nil {
			return append(out, data[copied:]...)
		}
		if token.Kind() != '0' {
			continue
		}
		text := token.String()
		if !strings.ContainsAny(text, ".eE") || !shortNumber.MatchString(text) {
			continue
		}
		if n, _ := new(big.Rat).SetString(text); n.IsInt() {
			end := int(dec.InputOffset())
			out = append(out, data[copied:end-len(text)]...)
			out = n.Num().Append(out, 10)
			copied = end
		}
	}
}
