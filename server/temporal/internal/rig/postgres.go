//go:build unix

package rig

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/jackc/pgx/v5"
)

// Postgres is a new database server.
type Postgres struct {
	Process
	URL string
	dir string
}

// StartPostgres needs initdb and postgres on PATH. Settings are of the form name=value.
func StartPostgres(ctx context.Context, settings ...string) (*Postgres, error) {
	dir, err := os.MkdirTemp("", "gyre-postgres-")
	if err != nil {
		return nil, err
	}
	p := &Postgres{dir: dir}
	if err = p.create(settings); err == nil {
		err = p.Start(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return p, nil
}

func (p *Postgres) create(settings []string) error {
	addr, err := FreeAddr()
	host, port, _ := net.SplitHostPort(addr)
	data, secret, password := filepath.Join(p.dir, "data"), filepath.Join(p.dir, "password"), rand.Text()
	if err := cmp.Or(err, os.WriteFile(secret, []byte(password), 0o600), p.leaveRoot(p.dir, secret)); err != nil {
		return err
	}
	initdb := command(p.user, "initdb", "--pgdata", data, "--username", "gyre", "--pwfile", secret,
		"--auth", "scram-sha-256", "--encoding", "UTF8", "--no-locale", "--no-sync")
	if output, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, output)
	}

	p.URL = "postgres://gyre:" + password + "@" + addr + "/postgres?sslmode=disable"
	p.Log = filepath.Join(p.dir, "log")
	p.Args = []string{"postgres", "-D", data, "-h", host, "-p", port, "-k", "", "-N", "400"}
	for _, setting := range settings {
		p.Args = append(p.Args, "-c", setting)
	}
	p.Ready = func(ctx context.Context) error {
		conn, err := pgx.Connect(ctx, p.URL)
		if err != nil {
			return err
		}
		return conn.Close(ctx)
	}
	return nil
}

// leaveRoot hands the server and its files to nobody, since it refuses to run as root.
func (p *Postgres) leaveRoot(paths ...string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return err
	}
	uid, uidErr := strconv.Atoi(nobody.Uid)
	gid, gidErr := strconv.Atoi(nobody.Gid)
	p.user, err = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, cmp.Or(uidErr, gidErr)
	for _, path := range paths {
		err = cmp.Or(err, os.Chown(path, uid, gid))
	}
	return err
}

// Crash stops the server without a checkpoint, so that it must recover when it starts again.
func (p *Postgres) Crash() { p.Stop(syscall.SIGQUIT) }

// Close stops the server and deletes its data.
func (p *Postgres) Close() error {
	p.Crash()
	return os.RemoveAll(p.dir)
}
