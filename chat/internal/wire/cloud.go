package wire

import (
	"bytes"
	"io"
	"net/http"
	"slices"

	"github.com/gyregraph/gyre/chat"
)

// Rewrite changes the members of a request's body on its way to a cloud, and
// returns the new body.
func Rewrite(req *http.Request, change func(members map[string]Raw)) ([]byte, error) {
	data, err := io.ReadAll(req.Body)
	if err != nil {
		return nil, err
	}
	var members map[string]Raw
	if err := Decode(data, &members); err != nil {
		return nil, err
	}
	change(members)
	if data, err = Encode(members); err != nil {
		return nil, err
	}
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }
	req.Body, _ = req.GetBody()
	req.ContentLength = int64(len(data))
	return data, nil
}

// Chain returns a function that makes each of the changes to a profile in turn,
// so that a user's comes after a cloud's. Any may be nil.
func Chain(changes ...func(*chat.Profile)) func(*chat.Profile) {
	changes = slices.DeleteFunc(changes, func(change func(*chat.Profile)) bool { return change == nil })
	return func(p *chat.Profile) {
		for _, change := range changes {
			change(p)
		}
	}
}
