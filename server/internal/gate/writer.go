package gate

import (
	"net/http"
	"slices"
	"time"
)

// WritePatience is how long a client may stop reading before it is dropped.
const WritePatience = 30 * time.Second

// A Writer is a response whose writes fail once its client has stopped reading.
type Writer struct {
	http.ResponseWriter
	deadline time.Time
}

func (w *Writer) Write(data []byte) (written int, err error) {
	const piece = 256 << 10 // the patience is for each, so a slow link is not taken for a dead one
	for part := range slices.Chunk(data, piece) {
		w.extendDeadline()
		n, err := w.ResponseWriter.Write(part)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// extendDeadline gives the next write about all of its patience. Setting the
// deadline anew for each would be a fair part of the cost of a token.
func (w *Writer) extendDeadline() {
	if time.Until(w.deadline) < WritePatience-time.Second {
		w.deadline = time.Now().Add(WritePatience)
		_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(w.deadline)
	}
}

// Flush implements [http.Flusher]. If it fails, so does the next write.
func (w *Writer) Flush() { _ = http.NewResponseController(w.ResponseWriter).Flush() }

// Unwrap serves [http.ResponseController].
func (w *Writer) Unwrap() http.ResponseWriter { return w.ResponseWriter }
