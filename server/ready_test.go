package server_test

import (
	"database/sql"
	"testing"
)

func TestNotReadyWhileAnotherProcessHoldsTheFile(t *testing.T) {
	t.Parallel()
	file := newFile(t)
	s := start(t, file, nil)
	s.ok("GET /ready", "")
	other := must(sql.Open("sqlite", file+"?_pragma=busy_timeout(10000)&_txlock=immediate"))
	defer other.Close()
	lock := must(other.Begin())
	s.refused(503, "locked", "GET /ready", "")
	if err := lock.Rollback(); err != nil {
		t.Fatal(err)
	}
	s.ok("GET /ready", "")
}
