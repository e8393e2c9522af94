package cli

import (
	"bytes"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits on what is read, in bytes.
const (
	maxInput  = 32 << 20
	maxExport = 1 << 30
)

// decoded returns UTF-8 without a byte order mark, from UTF-8 or marked UTF-16.
func decoded(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// readText reads any file that the command line takes. Its lines end in \n.
func readText(name string, r io.Reader, limit int64) (string, error) {
	data, err := io.ReadAll(io.LimitReader(decoded(r), limit+1))
	switch {
	case err != nil:
		return "", usagef("reading %s: %w", name, err)
	case int64(len(data)) > limit:
		return "", usagef("%s is larger than %d MiB", name, limit>>20)
	case !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0:
		return "", usagef("%s is not UTF-8 text: save it as UTF-8", name)
	}
	return lineEnds.Replace(string(data)), nil
}

func readFile(path string, limit int64) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", usageError{err}
	}
	defer file.Close()
	return readText(path, file, limit)
}

// readPath takes "-" for standard input.
func readPath(path string, stdin io.Reader, limit int64) (string, error) {
	if path == "-" {
		return readText("standard input", stdin, limit)
	}
	return readFile(path, limit)
}
