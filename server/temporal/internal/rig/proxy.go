//go:build unix

package rig

import (
	"bytes"
	"io"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"sync/atomic"
)

// RoundRobin sends each request to the next of some addresses, alive or not.
func RoundRobin(addrs ...string) http.Handler {
	var turn atomic.Uint64
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", addrs[turn.Add(1)%uint64(len(addrs))]
		},
		Transport:     &http.Transport{MaxIdleConnsPerHost: 256},
		FlushInterval: -1,
		ErrorLog:      slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
	}
	// net/http closes a request's body when the response begins. If the proxy has yet
	// to see the body's end by then, it cuts the response off.
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, r)
	})
}
