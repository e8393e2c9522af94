package sqldb

import (
	"bytes"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/gyregraph/gyre/checkpoint"
)

// The setting "keys" of an encrypted database is a random salt, and then the keys for hashes, sealed.
// The key for values is derived from the user's and the salt, and the salt's start is its id.
//
// Whoever has an earlier key and an old backup must not be able to test guesses against today's
// hashes. What was hashed is no longer known, so each change of key hashes the hashes with one more.
const (
	KeySize  = 32
	saltSize = 16
	idSize   = 4
)

var keysSetting = &sealedColumn{table: "gyre_settings", name: "keys"}

// Encryption says how a database is to be encrypted.
type Encryption struct {
	Key []byte // nil for none

	// With Convert, a database that is not yet under Key is put under it.
	Convert  bool
	OldKey   []byte // what it may be under now
	Progress func(done, total int64)
}

func (e Encryption) check() error {
	if e.Convert && e.Key == nil {
		return errors.New("encrypting a database takes a key")
	}
	for _, key := range [][]byte{e.Key, e.OldKey} {
		if key != nil && len(key) != KeySize {
			return fmt.Errorf("a key is %d random bytes, and this one has %d", KeySize, len(key))
		}
	}
	return nil
}

// unlock checks the key against the database, which it encrypts if that is asked for or if it
// is empty. It sets db.sealer. The transaction excludes all others that set up the database.
func (db *DB) unlock(t *tx, e Encryption) error {
	stored, err := selectOne(t.ctx, t, scalar[[]byte], `SELECT value FROM gyre_settings WHERE name = 'keys'`)
	if errors.Is(err, sql.ErrNoRows) {
		return db.unlockPlain(t, e)
	}
	if err != nil {
		return err
	}
	if e.Key == nil {
		return fmt.Errorf("%w: it is encrypted, and no key was given", checkpoint.ErrKey)
	}
	db.sealer, err = openSealer(e.Key, stored)
	if err == nil || !e.Convert || e.OldKey == nil {
		return err
	}
	old, err := openSealer(e.OldKey, stored)
	if err != nil {
		return err
	}
	return db.convert(t, old, e)
}

func (db *DB) unlockPlain(t *tx, e Encryption) error {
	if e.Key == nil {
		return nil
	}
	if !e.Convert {
		for _, column := range sealedColumns {
			used, err := selectOne(t.ctx, t, scalar[bool], `SELECT EXISTS (SELECT 1 FROM `+column.table+`)`)
			if err != nil {
				return err
			}
			if used {
				return fmt.Errorf("%w: a key was given, but it holds data that is not encrypted yet", checkpoint.ErrKey)
			}
		}
	}
	return db.convert(t, nil, e)
}

// Encrypted implements the method of the ledger.
func (l serverLedger) Encrypted() bool { return l.db.sealer != nil }

// newSealer returns a sealer for a key, and the setting from which [openSealer] makes it again.
// It has the old one's keys for hashes, and one more.
func newSealer(key []byte, old *sealer) (s *sealer, setting []byte, err error) {
	salt := randomBytes(saltSize)
	s, err = deriveSealer(key, salt)
	if err != nil {
		return nil, nil, err
	}
	if old != nil {
		s.hashKeys = old.hashKeys
	}
	s.hashKeys = slices.Concat(s.hashKeys, randomBytes(KeySize))
	return s, append(salt, s.seal(keysSetting, s.hashKeys, nil)...), nil
}

func openSealer(key, setting []byte) (*sealer, error) {
	if len(setting) <= saltSize {
		return nil, fmt.Errorf("the record of the database's key is %w", checkpoint.ErrDamaged)
	}
	s, err := deriveSealer(key, setting[:saltSize])
	if err != nil {
		return nil, err
	}
	s.hashKeys, err = s.open(keysSetting, setting[saltSize:], nil)
	if err != nil {
		return nil, fmt.Errorf("%w: it is encrypted with another", checkpoint.ErrKey)
	}
	return s, nil
}

func deriveSealer(key, salt []byte) (*sealer, error) {
	derived, err := hkdf.Key(sha256.New, key, salt, "gyre values", chacha20poly1305.KeySize)
	if err != nil {
		return nil, err
	}
	cipher, err := chacha20poly1305.NewX(derived)
	return &sealer{id: bytes.Clone(salt[:idSize]), cipher: cipher}, err
}

func randomBytes(n int) []byte {
	data := make([]byte, n)
	rand.Read(data)
	return data
}
