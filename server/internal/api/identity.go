package api

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/gyregraph/gyre/server/internal/wire"
)

// maxIdentity keeps an identity short enough to index, and to name a part of the store.
const maxIdentity = 256

// recheckEvery is how long a subscription can outlast its user's session.
const recheckEvery = time.Minute

// admit returns the caller's identity, which is empty unless there is a hook.
func (a *API) admit(r *http.Request, open int64) (string, error) {
	switch {
	case open > int64(a.Requests):
		return "", wire.Refuse(http.StatusTooManyRequests, "the server has reached its limit of %d open requests", a.Requests)
	case a.Key != "":
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if a.isKey(r.Header.Get("X-Api-Key")) || strings.EqualFold(scheme, "Bearer") && a.isKey(token) {
			return "", nil
		}
		return "", wire.Refuse(http.StatusUnauthorized, "the key is missing or wrong: send it as x-api-key or as a bearer token")
	case a.Authenticate == nil:
		return "", nil
	}
	identity, err := a.Authenticate(r)
	if err != nil || identity == "" {
		return "", wire.Refuse(http.StatusUnauthorized, "the request could not be authenticated")
	}
	if len(identity) > maxIdentity || !utf8.ValidString(identity) {
		return "", wire.Refuse(http.StatusUnauthorized, "an identity must be UTF-8 of at most %d bytes", maxIdentity)
	}
	return identity, nil
}

func (a *API) isKey(candidate string) bool {
	got, want := sha256.Sum256([]byte(candidate)), sha256.Sum256([]byte(a.Key))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

// whileSignedIn ends the call's context once the hook no longer names its owner.
// It is for calls that follow a thread's future runs, and so have no end of their own.
func (c *call) whileSignedIn() (stop func()) {
	if c.Authenticate == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(c.ctx)
	c.ctx = ctx
	request := c.r.Clone(ctx)
	request.Body = http.NoBody
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer cancel()
		defer func() { // net/http does so only for its own goroutines
			if value := recover(); value != nil {
				c.Log.Error("the authentication hook panicked", "error", value)
			}
		}()
		repeat(ctx, recheckEvery, func() bool {
			identity, err := c.Authenticate(request)
			return err == nil && identity == c.owner
		})
	}()
	return func() {
		cancel()
		<-done
	}
}

// repeat calls fn after each pause, until it returns false or ctx ends.
func repeat(ctx context.Context, pause time.Duration, fn func() bool) {
	for again := true; again; again = fn() {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}
