package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"
)

// DefaultAddr is where a server listens if it is given no address. LangGraph's
// clients look there by default.
const DefaultAddr = "127.0.0.1:8123"

// ListenAndServe is [Server.Listen] and then [Server.Serve]. Whatever it
// returns, the server has been shut down.
func (s *Server) ListenAndServe(ctx context.Context, addr string) error {
	listener, err := s.Listen(addr)
	if err != nil {
		return errors.Join(err, s.drain(ctx))
	}
	return s.Serve(ctx, listener)
}

// Listen opens a TCP address. Without [Key] or [Authenticate], that must be on loopback.
func (s *Server) Listen(addr string) (net.Listener, error) {
	if addr == "" {
		addr = DefaultAddr
	}
	resolved, err := net.ResolveTCPAddr("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("server: %w", err)
	}
	if err := s.mayListen(resolved); err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return nil, fmt.Errorf("server: %w", err)
	}
	return listener, nil
}

func (s *Server) mayListen(addr net.Addr) error {
	if tcp, ok := addr.(*net.TCPAddr); ok && !tcp.IP.IsLoopback() && s.key == "" && s.authenticate == nil {
		return fmt.Errorf("server: other machines could reach %s: set a key or an authentication hook, or listen on 127.0.0.1", addr)
	}
	return nil
}

// Serve answers requests until ctx ends, and then drains as [Server.Shutdown]
// does. It closes the listener.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	if err := s.mayListen(listener.Addr()); err != nil {
		return errors.Join(err, listener.Close(), s.drain(ctx))
	}
	web := &http.Server{
		Handler:           s,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute, // longer than proxies keep theirs
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	// There is room for idle connections, and for those that are told 429.
	go func() { failed <- web.Serve(netutil.LimitListener(listener, 2*s.limits.Requests+1000)) }()

	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	// Requests are still answered while runs drain, so that clients can see them out.
	err = errors.Join(err, s.drain(ctx))
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if web.Shutdown(closing) != nil {
		err = errors.Join(err, web.Close())
	}
	return err
}

func (s *Server) drain(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.limits.Drain)
	defer cancel()
	return s.Shutdown(ctx)
}
