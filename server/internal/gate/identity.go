package gate

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/runs"
)

// maxIdentity keeps an identity short enough to index, and to name a part of the store.
const maxIdentity = 256

// recheckEvery is how long a subscription can outlast its user's session.
const recheckEvery = time.Minute

// Admit counts a request as open, says who sent it, and has serve answer it.
func (g *Gate) Admit(r *http.Request, serve func(runs.Caller) error) error {
	open := g.open.Add(1)
	defer g.open.Add(-1)
	if open > int64(g.MaxRequests) {
		return fault.New(fault.KindOverloaded, "the server has reached its limit of %d open requests", g.MaxRequests)
	}
	caller, err := g.identify(r)
	if err != nil {
		return err
	}
	done, err := g.throttle(caller.Identity)
	if err != nil {
		return err
	}
	defer done()
	return serve(caller)
}

func (g *Gate) identify(r *http.Request) (runs.Caller, error) {
	hasKey := g.Key != "" && g.hasKey(r)
	switch {
	case g.Authenticate != nil && hasKey:
		return runs.Operator(), nil
	case g.Authenticate != nil:
		return g.identifyUser(r)
	case g.Key != "" && !hasKey:
		return runs.Caller{}, fault.New(fault.KindUnauthenticated, "the key is missing or wrong: send it as x-api-key or as a bearer token")
	}
	return runs.Caller{}, nil
}

func (g *Gate) identifyUser(r *http.Request) (runs.Caller, error) {
	identity, err := g.Authenticate(r)
	if err != nil || identity == "" {
		return runs.Caller{}, fault.New(fault.KindUnauthenticated, "the request could not be authenticated")
	}
	if len(identity) > maxIdentity || !utf8.ValidString(identity) {
		return runs.Caller{}, fault.New(fault.KindUnauthenticated, "an identity must be UTF-8 of at most %d bytes", maxIdentity)
	}
	if g.Roles == nil {
		return runs.Caller{Identity: identity}, nil
	}
	role, err := g.Roles(r.Context(), identity)
	if err != nil {
		g.Log.Warn("the hook for roles refused a request", "identity", identity, "error", err)
		return runs.Caller{}, fault.New(fault.KindForbidden, "the caller's role could not be found")
	}
	if !utf8.ValidString(role.Name + role.Over) {
		return runs.Caller{}, fault.New(fault.KindForbidden, "a role's Name and Over must be UTF-8")
	}
	return runs.Caller{Identity: identity, Role: role}, nil
}

func (g *Gate) hasKey(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return g.isKey(r.Header.Get("X-Api-Key")) || strings.EqualFold(scheme, "Bearer") && g.isKey(token)
}

func (g *Gate) isKey(candidate string) bool {
	got := sha256.Sum256([]byte(candidate))
	want := sha256.Sum256([]byte(g.Key))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

// WhileSignedIn returns a context that ends once the hook no longer names the
// request's caller. It is for requests that follow a thread's future runs, and
// so have no end of their own.
func (g *Gate) WhileSignedIn(r *http.Request, caller runs.Caller) (ctx context.Context, stop func()) {
	if g.Authenticate == nil {
		return r.Context(), func() {}
	}
	ctx, cancel := context.WithCancel(r.Context())
	request := r.Clone(ctx)
	request.Body = http.NoBody
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer cancel()
		g.awaitSignOut(request, caller)
	}()
	return ctx, func() {
		cancel()
		<-done
	}
}

// awaitSignOut returns when the request's context ends, or its caller is no longer the same.
func (g *Gate) awaitSignOut(r *http.Request, caller runs.Caller) {
	defer func() { // net/http does so only for its own goroutines
		if value := recover(); value != nil {
			g.Log.Error("the authentication hook panicked", "error", value)
		}
	}()
	for {
		select {
		case <-time.After(recheckEvery):
		case <-r.Context().Done():
			return
		}
		if now, err := g.identify(r); err != nil || now != caller {
			return
		}
	}
}
