package gate

import (
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/gyregraph/gyre/server/internal/fault"
)

// readPatience is how long a client has to send a body.
const readPatience = time.Minute

// A value of two bytes can take hundreds once decoded, so their number is limited too.
const (
	bytesPerValue = 32
	minValueLimit = 1 << 19
)

// ReadBody reads a request's body, within the limits of size and time.
func (g *Gate) ReadBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if r.ContentLength == 0 {
		return nil, nil
	}
	if r.ContentLength > g.MaxBody {
		return nil, g.tooLarge()
	}
	// A writer that has no deadlines, as in some middleware, still works.
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(readPatience))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, g.MaxBody))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, g.tooLarge()
	}
	if err != nil {
		return nil, fault.New(fault.KindMalformed, "the body could not be read: %v", err)
	}
	_ = control.SetReadDeadline(time.Time{})
	return body, nil
}

func (g *Gate) tooLarge() error {
	return fault.New(fault.KindTooLarge, "the body is larger than the limit of %d bytes", g.MaxBody)
}

// CheckJSON refuses JSON that nests too deeply or has too many values. Call it before decoding.
func (g *Gate) CheckJSON(data []byte) error {
	depth, values := measure(data)
	if depth > g.MaxNesting {
		return fault.Invalid("body", "nests deeper than the limit of %d levels", g.MaxNesting)
	}
	if limit := max(minValueLimit, g.MaxBody/bytesPerValue); values > limit {
		return fault.Invalid("body", "has more than the limit of %d values", limit)
	}
	return nil
}

// measure looks at punctuation only, so that it is quick on any input. An empty
// list or object counts as holding a value.
func measure(data []byte) (deepest int, values int64) {
	depth := 0
	quoted := false
	for i := 0; i < len(data); i++ {
		switch b := data[i]; {
		case b == '"':
			quoted = !quoted
		case quoted && b == '\\':
			i++
		case quoted:
		case b == '{' || b == '[':
			depth++
			values++
			deepest = max(deepest, depth)
		case b == ',':
			values++
		case b == '}' || b == ']':
			depth--
		}
	}
	return deepest, values
}
