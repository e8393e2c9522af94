package postgres

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
)

// A proxy stands for the network between a DB and its server.
type proxy struct {
	url        string
	roundTrips atomic.Int64
	// loseReply counts down the statements that change rows or commit. The
	// reply to the one that takes it to 0 is lost, after the server has finished.
	loseReply atomic.Int64
	down      atomic.Bool

	mu    sync.Mutex
	conns []net.Conn
}

func newProxy(t *testing.T, database string) *proxy {
	t.Helper()
	address, err := url.Parse(database)
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	server, query := address.Host, address.Query()
	query.Set("sslmode", "disable")
	address.Host, address.RawQuery = listener.Addr().String(), query.Encode()
	p := &proxy{url: address.String()}
	t.Cleanup(func() {
		listener.Close()
		p.dropConnections()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client, server)
		}
	}()
	return p
}

func (p *proxy) dropConnections() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		conn.Close()
	}
}

func (p *proxy) serve(client net.Conn, address string) {
	defer client.Close()
	if p.down.Load() {
		return
	}
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	p.mu.Lock()
	p.conns = append(p.conns, client)
	p.mu.Unlock()
	go func() {
		_, _ = io.Copy(server, client)
		server.Close()
	}()
	var held []byte
	var calls bool
	for losing := false; ; {
		header := make([]byte, 5)
		if _, err := io.ReadFull(server, header); err != nil {
			return
		}
		body := make([]byte, binary.BigEndian.Uint32(header[1:])-4)
		if _, err := io.ReadFull(server, body); err != nil {
			return
		}
		held = append(append(held, header...), body...)
		switch header[0] {
		case 'T': // the columns of a result, by which the functions that write are known
			calls = bytes.Contains(body, []byte("passed")) || bytes.Contains(body, []byte("tail"))
		case 'C': // a command is complete
			changes := calls || !bytes.HasPrefix(body, []byte("SELECT")) && !bytes.HasSuffix(body, []byte(" 0\x00"))
			losing = losing || changes && p.loseReply.Add(-1) == 0
			continue
		case 'Z': // ready for the next
			if losing {
				return
			}
			p.roundTrips.Add(1)
			calls = false
		}
		if _, err := client.Write(held); err != nil {
			return
		}
		held = nil
	}
}
