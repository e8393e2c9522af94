package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A size is a limit on what is read, in bytes.
type size int64

const (
	maxEnv    size = 256 << 10
	maxInput  size = 32 << 20
	maxExport size = 512 << 20
)

func (s size) String() string {
	if s < 1<<20 {
		return fmt.Sprintf("%d KiB", s>>10)
	}
	return fmt.Sprintf("%d MiB", s>>20)
}

// decoded returns UTF-8 without a byte order mark, from UTF-8 or marked UTF-16.
func decoded(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// readFile hands read the decoded text of a file, or of standard input for "-".
func readFile(path string, stdin io.Reader, limit size, read func(io.Reader) error) error {
	tooLarge := usagef("%s is larger than %v", nameOf(path), limit)
	in := io.NopCloser(stdin)
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return usageError{err}
		}
		defer file.Close()
		if info, err := file.Stat(); err == nil && info.Size() > int64(limit) {
			return tooLarge
		}
		in = file
	}
	err := read(decoded(http.MaxBytesReader(nil, in, int64(limit))))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return tooLarge
	}
	return err
}

func nameOf(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// readText returns all of a file, with lines that end in \n.
func readText(path string, stdin io.Reader, limit size) (text string, err error) {
	err = readFile(path, stdin, limit, func(r io.Reader) error {
		data, err := io.ReadAll(r)
		if err != nil {
			return usagef("reading %s: %w", nameOf(path), err)
		}
		if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
			return usagef("%s is not UTF-8 text: save it as UTF-8", nameOf(path))
		}
		text = lineEnds.Replace(string(data))
		return nil
	})
	return text, err
}

// writeFile takes "-" for standard output. If write fails, a file stays as it was.
func writeFile(cmd *cobra.Command, path string, mode os.FileMode, write func(io.Writer) error) error {
	if path == "-" {
		return write(cmd.OutOrStdout())
	}
	var b bytes.Buffer
	if err := write(&b); err != nil {
		return err
	}
	return os.WriteFile(path, b.Bytes(), mode)
}
