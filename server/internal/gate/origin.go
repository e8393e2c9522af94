package gate

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/gyregraph/gyre/internal/traceparent"
	"github.com/gyregraph/gyre/server/internal/fault"
)

// proxyHeaders give away a proxy, which makes callers from anywhere look local.
var proxyHeaders = []string{"Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-Ip"}

// Guard passes on the requests whose origin and host are allowed, and answers a
// browser's preflight. The others go to refuse, which writes the protocol's error.
func (g *Gate) Guard(next http.Handler, refuse func(http.ResponseWriter, *http.Request, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("X-Content-Type-Options", "nosniff")
		if len(g.Origins) > 0 {
			header.Add("Vary", "Origin")
		}
		origin := r.Header.Get("Origin")
		listed := g.lists(origin)
		if listed {
			header.Set("Access-Control-Allow-Origin", origin)
			header.Set("Access-Control-Allow-Credentials", "true")
			header.Set("Access-Control-Expose-Headers", "Content-Location, Location, Retry-After, X-Pagination-Next")
		}
		if err := g.checkSource(r, listed); err != nil {
			refuse(w, r, err)
			return
		}
		if listed && r.Method == http.MethodOptions {
			header.Set("Access-Control-Allow-Methods", "GET, POST, PUT, PATCH, DELETE")
			header.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
			header.Set("Access-Control-Max-Age", "600")
			w.WriteHeader(http.StatusNoContent)
			return
		}
		if trace := traceparent.Of(r.Header); trace.Parent != "" {
			r = r.WithContext(traceparent.NewContext(r.Context(), trace))
		}
		next.ServeHTTP(w, r)
	})
}

func (g *Gate) lists(origin string) bool {
	return origin != "" && slices.ContainsFunc(g.Origins, func(o string) bool { return strings.EqualFold(o, origin) })
}

// checkSource keeps web pages from acting for whoever has them open. A browser
// never adds a key by itself, but it does add cookies, and it reaches loopback.
func (g *Gate) checkSource(r *http.Request, listedOrigin bool) error {
	if g.Key != "" && (g.Authenticate == nil || g.hasKey(r)) {
		return nil
	}
	origin := r.Header.Get("Origin")
	page, err := url.Parse(origin)
	// Through a proxy that rewrites Host, only the browser knows that a page is the server's own.
	ownPage := err == nil && (strings.EqualFold(page.Host, r.Host) || r.Header.Get("Sec-Fetch-Site") == "same-origin")
	if g.Authenticate == nil {
		if err := checkLocal(r); err != nil {
			return err
		}
		ownPage = ownPage && isLoopback(page.Hostname())
	}
	if origin != "" && !listedOrigin && !ownPage {
		return fault.New(fault.KindForbidden, "Origin %q is not on the server's list", origin)
	}
	return nil
}

// checkLocal refuses a request that shows any sign of coming from another machine.
func checkLocal(r *http.Request) error {
	const noProxy = "a server without a key answers no proxy: give it a key or an authentication hook"
	peer, err := netip.ParseAddr(hostOf(r.RemoteAddr)) // a Unix socket's peer has none
	switch {
	case err == nil && !peer.IsLoopback():
		return fault.New(fault.KindForbidden, "a server without a key answers only its own machine")
	case !isLoopback(hostOf(r.Host)):
		return fault.New(fault.KindForbidden, "Host %q is refused: a server without a key answers only to localhost", r.Host)
	case slices.ContainsFunc(proxyHeaders, func(name string) bool { return r.Header.Get(name) != "" }):
		return fault.New(fault.KindForbidden, noProxy)
	case !r.ProtoAtLeast(1, 1):
		// A bare proxy_pass in nginx adds no header and rewrites Host, but has long spoken HTTP/1.0.
		return fault.New(fault.KindForbidden, "HTTP/1.0 is taken for a proxy, and "+noProxy)
	}
	return nil
}

func hostOf(hostPort string) string { return (&url.URL{Host: hostPort}).Hostname() }

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return err == nil && addr.IsLoopback() || strings.EqualFold(host, "localhost")
}
