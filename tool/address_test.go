package tool_test

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"testing"

	"github.com/gyregraph/gyre/tool"
)

func TestErrorsKeepKeysInAddressesToThemselves(t *testing.T) {
	refused := errors.New("refused")
	for address, want := range map[string]string{
		"https://example.com/v1?key=secret":     `lookup: Get "https://example.com/…": refused`,
		"http://example.com:81/botsecret/send":  `lookup: Get "http://example.com:81/…": refused`,
		"https://secret@example.com":            `lookup: Get "https://example.com/…": refused`,
		"https://example.com/?key=secret&q=\n%": `lookup: Get "…": refused`,
	} {
		for _, fatal := range []bool{false, true} {
			lookup := tool.New("lookup", "", func(context.Context, struct{}) (string, error) {
				err := fmt.Errorf("lookup: %w", &url.Error{Op: "Get", URL: address, Err: refused})
				if fatal {
					err = tool.Fatal(err)
				}
				return "", err
			})
			_, err := lookup.Call(t.Context(), nil, "")
			if !errors.Is(err, refused) || err.Error() != want || tool.StopsRun(err) != fatal {
				t.Errorf("%q, fatal %v: got %v, want %s", address, fatal, err, want)
			}
		}
	}
}
