package tool

import (
	"errors"
	"net/url"
	"strconv"
	"strings"

	"github.com/gyregraph/gyre/internal/reword"
)

// hideAddress cuts the URL in an HTTP client's error down to its origin. Many
// services take their key in the query or the path, and a tool's error goes to
// the model, the thread and the clients.
func hideAddress(err error) error {
	request, ok := errors.AsType[*url.Error](err)
	if !ok {
		return err
	}
	origin := "…"
	if u, err := url.Parse(request.URL); err == nil && u.Host != "" {
		origin = u.Scheme + "://" + u.Host + "/…"
	}
	return reword.Error(strings.ReplaceAll(err.Error(), strconv.Quote(request.URL), strconv.Quote(origin)), err)
}
