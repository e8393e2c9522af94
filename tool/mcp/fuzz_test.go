package mcp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"
)

func FuzzConfig(f *testing.F) {
	f.Add(cleanFile)
	f.Add("\xff\xfe{\x00}\x00")
	f.Add(`// mine` + "\n" + `{"servers": {"a": {"command": "${GYRE_UNSET:-x}", "args": [1, true,],}}}`)
	f.Fuzz(func(t *testing.T, file string) {
		servers, _ := parse([]byte(file))
		for _, server := range servers {
			if err := server.check(); err != nil {
				t.Errorf("%+v was loaded: %v", server, err)
			}
		}
	})
}

// FuzzOutput checks that only whole messages get through from a server's output.
func FuzzOutput(f *testing.F) {
	f.Add("Hello\r\nready {\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}} \n{\"jsonrpc\":")
	f.Fuzz(func(t *testing.T, output string) {
		passed, _ := io.ReadAll(&messageReader{lines: bufio.NewScanner(strings.NewReader(output)), skipped: io.Discard})
		for line := range bytes.Lines(passed) {
			if !json.Valid(line) {
				t.Errorf("%q got through", line)
			}
		}
	})
}
