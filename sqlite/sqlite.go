// Package sqlite keeps threads and long-term memory in a SQLite file.
//
// Several processes on one machine can share a file, but not over a network
// file system. The driver is pure Go.
package sqlite

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/sqldb"
	"github.com/gyregraph/gyre/store"
)

// DB is an open file. It is a [checkpoint.Saver], a [checkpoint.Inbox] and a
// server.Database, and safe for concurrent use.
type DB struct {
	saver
	keeper
	db *sqldb.DB
}

// These names keep the embedded fields out of the API.
type (
	saver  = checkpoint.Inbox
	keeper = ledger.Keeper
)

// An Option changes how [Open] opens a file.
type Option func(*settings)

type settings struct {
	sqldb.Config
	fullSync bool
	pragmas  []string // run on every connection
}

// SyncNormal makes commits much faster by not waiting for the disk
// (synchronous=NORMAL). A crash of the program still loses nothing. A power
// cut may undo the latest steps, but does not damage the file.
func SyncNormal() Option {
	return func(s *settings) { s.fullSync = false }
}

// ClaimLifetime sets how long a thread stays busy after the process that ran
// it has died or stalled. The default is 10 seconds. It does not limit how long
// a node may take.
func ClaimLifetime(d time.Duration) Option {
	return func(s *settings) { s.ClaimLifetime = d }
}

// Key encrypts all that people, models and tools write, with a key of 32 random
// bytes. A database that already has data must first be put under it with [Reencrypt].
// Opening fails with [checkpoint.ErrKey], and changes nothing, if the key does not fit.
func Key(key []byte) Option {
	// An empty key must be refused, and not be taken for none.
	return func(s *settings) { s.Encryption.Key = append([]byte{}, key...) }
}

// Reencrypt has opening put the database under the [Key], if it is under oldKey or is
// not encrypted. No other program may be using it. Progress, unless nil, is told how many
// values are done. If that is cut short, the database is as it was or is wholly under the
// new key, and opening it like this again finishes the job.
func Reencrypt(oldKey []byte, progress func(done, total int64)) Option {
	return func(s *settings) {
		s.Encryption.Convert = true
		s.Encryption.OldKey = oldKey
		s.Encryption.Progress = progress
	}
}

// Open opens the file at path and sets up its tables. A new file is readable
// by its owner only. Its directory must exist. If another process has deleted
// data and not yet wiped its copies, Open does that, which reads the whole file.
func Open(path string, options ...Option) (*DB, error) {
	s := settings{
		Config:   sqldb.Config{ClaimLifetime: sqldb.DefaultClaimLifetime, Transient: isBusy, Full: isFull},
		fullSync: true,
		// Longer waits are retried above the driver, where a context can end them.
		// On macOS only fullfsync reaches the disk. Deleted text is overwritten with zeros.
		pragmas: []string{"busy_timeout(5)", "temp_store(memory)", "fullfsync(1)", "secure_delete(1)"},
	}
	for _, option := range options {
		option(&s)
	}
	db, err := open(path, s)
	if err != nil {
		return nil, fmt.Errorf("sqlite: open %q: %w", path, err)
	}
	return &DB{saver: db, keeper: ledger.Keep(db.Ledger()), db: db}, nil
}

// Store returns the database's long-term memory.
func (db *DB) Store(options ...store.Option) *store.Store {
	return store.New(db.db.Memory(), options...)
}

// Close closes the file. Runs that are still using it fail.
func (db *DB) Close() error { return db.db.Close() }

func open(path string, s settings) (*sqldb.DB, error) {
	if path == "" || path == ":memory:" || strings.HasPrefix(path, "file:") {
		return nil, errors.New("the path of a file is needed; checkpoint.NewMemory keeps threads in memory")
	}
	if err := s.Check(); err != nil {
		return nil, err
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := create(path); err != nil {
		return nil, err
	}
	// As a URI, a path may hold any character.
	address := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: url.Values{"mode": {"rw"}, "_pragma": s.pragmas, "_error_rc": {"1"}}.Encode(),
	}
	connector, err := sqlite.NewConnector(address.String())
	if err != nil {
		return nil, err
	}
	return sqldb.OpenSQLite(sql.OpenDB(connector), path, s.fullSync, s.Config)
}

var creating sync.Mutex

// create makes a missing file private; SQLite gives its log the same mode.
// It never opens a file that may be in use, since closing any descriptor of a
// file drops all of the process's locks on it.
func create(path string) error {
	creating.Lock()
	defer creating.Unlock()
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		return errors.New("it is a directory")
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

func isBusy(err error) bool {
	failure, ok := errors.AsType[*sqlite.Error](err)
	return ok && failure.Code()&0xff == sqlite3.SQLITE_BUSY
}

func isFull(err error) bool {
	failure, ok := errors.AsType[*sqlite.Error](err)
	// The second is for the log's index, which also takes space.
	return ok && (failure.Code() == sqlite3.SQLITE_FULL || failure.Code() == sqlite3.SQLITE_IOERR_SHMSIZE)
}
