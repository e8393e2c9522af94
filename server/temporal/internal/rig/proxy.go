//go:build unix

package rig

import (
	"log/slog"
	"net/http"
	"net/http/httputil"
	"sync/atomic"
)

// RoundRobin sends each request to the next of some addresses, alive or not.
func RoundRobin(addrs ...string) http.Handler {
	var turn atomic.Uint64
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", addrs[turn.Add(1)%uint64(len(addrs))]
		},
		Transport:     &http.Transport{MaxIdleConnsPerHost: 256},
		FlushInterval: -1,
		ErrorLog:      slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
	}
}
