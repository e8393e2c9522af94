package api

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/gyregraph/gyre/server/internal/wire"
)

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
	origin := r.Header.Get("Origin")
	from, err := url.Parse(origin)
	// Through a proxy that rewrites Host, only the browser knows that a page is the server's own.
	own := err == nil && (strings.EqualFold(from.Host, r.Host) || r.Header.Get("Sec-Fetch-Site") == "same-origin")
	if a.Authenticate == nil {
		if err := checkLocal(r); err != nil {
			return err
		}
		own = own && isLoopback(from.Hostname())
	}
	if origin != "" && !allowedOrigin && !own {
		return wire.Refuse(http.StatusForbidden, "Origin %q is not on the server's list", origin)
	}
	return nil
}

// checkLocal refuses a request that shows any sign of coming from another machine.
func checkLocal(r *http.Request) error {
	const noProxy = "a server without a key answers no proxy: give it a key or an authentication hook"
	peer, err := netip.ParseAddr(hostOf(r.RemoteAddr)) // a Unix socket's peer has none
	switch {
	case err == nil && !peer.IsLoopback():
		return wire.Refuse(http.StatusForbidden, "a server without a key answers only its own machine")
	case !isLoopback(hostOf(r.Host)):
		return wire.Refuse(http.StatusForbidden, "Host %q is refused: a server without a key answers only to localhost", r.Host)
	case slices.ContainsFunc(proxyHeaders, func(name string) bool { return r.Header.Get(name) != "" }):
		return wire.Refuse(http.StatusForbidden, noProxy)
	case !r.ProtoAtLeast(1, 1):
		// A bare proxy_pass in nginx adds no header and rewrites Host, but has long spoken HTTP/1.0.
		return wire.Refuse(http.StatusForbidden, "HTTP/1.0 is taken for a proxy, and "+noProxy)
	}
	return nil
}

func hostOf(hostPort string) string { return (&url.URL{Host: hostPort}).Hostname() }

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return err == nil && addr.IsLoopback() || strings.EqualFold(host, "localhost")
}
