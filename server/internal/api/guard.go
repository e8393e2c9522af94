package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gyregraph/gyre/server/internal/wire"
)

// maxIdentity keeps an identity short enough to index, and to name a part of the store.
const maxIdentity = 256

// proxyHeaders give away a proxy, which makes callers from anywhere look local.
var proxyHeaders = []string{"Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-Ip"}

// ServeHTTP answers for the origin and the host, and then routes the request.
func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header, origin := w.Header(), r.Header.Get("Origin")
	header.Set("X-Content-Type-Options", "nosniff")
	if len(a.Origins) > 0 {
		header.Add("Vary", "Origin")
	}
	allowed := origin != "" && slices.ContainsFunc(a.Origins, func(o string) bool { return strings.EqualFold(o, origin) })
	if allowed {
		header.Set("Access-Control-Allow-Origin", origin)
		header.Set("Access-Control-Allow-Credentials", "true")
		header.Set("Access-Control-Expose-Headers", "Content-Location, Location, Retry-After, X-Pagination-Next")
	}
	switch err := a.checkCaller(r, allowed); {
	case err != nil:
		(&call{API: a, ctx: r.Context(), w: w, r: r}).fail(err)
	case allowed && r.Method == http.MethodOptions:
		header.Set("Access-Control-Allow-Methods", "GET, POST, PUT, PATCH, DELETE")
		header.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
		header.Set("Access-Control-Max-Age", "600")
		w.WriteHeader(http.StatusNoContent)
	default:
		a.mux.ServeHTTP(w, r)
	}
}

// checkCaller keeps web pages from acting for whoever has them open. A browser
// never adds a key by itself, but it does add cookies, and it reaches loopback.
func (a *API) checkCaller(r *http.Request, allowedOrigin bool) error {
	if a.Key != "" {
		return nil
	}
	if a.Authenticate == nil {
		peer, err := netip.ParseAddrPort(r.RemoteAddr)
		if err == nil && !peer.Addr().IsLoopback() {
			return wire.Refuse(http.StatusForbidden, "a server without a key answers only its own machine")
		}
		if !isLoopback((&url.URL{Host: r.Host}).Hostname()) {
			return wire.Refuse(http.StatusForbidden, "Host %q is refused: a server without a key answers only to localhost", r.Host)
		}
		if slices.ContainsFunc(proxyHeaders, func(name string) bool { return r.Header.Get(name) != "" }) {
			return wire.Refuse(http.StatusForbidden, "a server without a key answers no proxy: give it a key or an authentication hook")
		}
	}
	origin := r.Header.Get("Origin")
	if origin == "" || allowedOrigin || r.Header.Get("Sec-Fetch-Site") == "same-origin" {
		return nil
	}
	if from, err := url.Parse(origin); err != nil || !strings.EqualFold(from.Host, r.Host) {
		return wire.Refuse(http.StatusForbidden, "Origin %q is not on the server's list", origin)
	}
	return nil
}

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return err == nil && addr.IsLoopback() || strings.EqualFold(host, "localhost")
}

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
