package sqldb

import (
	"bytes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/ledger"
)

// A sealedColumn holds what people, models or tools wrote, and so is encrypted if
// the database has a key. Write it through [DB.seal] and scan it through [DB.unsealed].
type sealedColumn struct {
	table, name string
	// boundTo are expressions for what names a row for good. A value opens only in its own row.
	boundTo []string
}

// sealedColumns is what encrypting a database goes through.
var sealedColumns []*sealedColumn

func sealed(table, name string, boundTo ...string) *sealedColumn {
	column := &sealedColumn{table: table, name: name, boundTo: boundTo}
	sealedColumns = append(sealedColumns, column)
	return column
}

const (
	threadOfRow  = `(SELECT id FROM gyre_threads WHERE base = key - (key & 4294967295))`
	threadOfItem = `(SELECT t.id FROM gyre_threads t WHERE t.base = gyre_inbox.base)`
)

var (
	rowData        = sealed("gyre_rows", "data", threadOfRow, "key & 4294967295")
	inboxKey       = sealed("gyre_inbox", "key", threadOfItem, "id")
	inboxData      = sealed("gyre_inbox", "data", threadOfItem, "id")
	storeValue     = sealed("gyre_store", "value", "namespace", "key")
	threadMetadata = sealed("gyre_ledger_threads", "metadata", "id")
	threadSequel   = sealed("gyre_ledger_threads", "sequel", "id")
	runRequest     = sealed("gyre_ledger_runs", "request", "id")
	runOutcome     = sealed("gyre_ledger_runs", "outcome", "id")
	eventData      = sealed("gyre_ledger_events", "data", "thread", "last_seq")
	versionData    = sealed("gyre_ledger_versions", "data", "assistant", "version")
	cronData       = sealed("gyre_ledger_crons", "data", "id")
	webhookAddress = sealed("gyre_ledger_webhooks", "address", "run")
	webhookBody    = sealed("gyre_ledger_webhooks", "body", "run")
)

// seal is data as an argument for a column. The row is named by the values of the
// column's boundTo, which are strings, byte slices and integers.
func (db *DB) seal(column *sealedColumn, data []byte, row ...any) []byte {
	return db.sealer.seal(column, data, row)
}

// unsealed scans what [DB.seal] stored: rows.Scan(&id, db.unsealed(column, &data, &id)).
// The row's name may be given by pointers to variables that are scanned before this one.
func (db *DB) unsealed(column *sealedColumn, data *[]byte, row ...any) any {
	if db.sealer == nil {
		return data
	}
	return scanner(func(value any) (err error) {
		stored, _ := value.([]byte) // it may be NULL
		*data, err = db.sealer.open(column, stored, row)
		return err
	})
}

type scanner func(value any) error

func (s scanner) Scan(value any) error { return s(value) }

// term is a search term as an argument. A term is a plain hash, from which a short text could be guessed.
func (db *DB) term(term ledger.Term) int64 { return db.sealer.term(int64(term)) }

// A sealer encrypts values and hashes what must stay searchable. A nil sealer leaves both as they are.
//
// A sealed value is the id of the key, a random nonce, and the data under XChaCha20-Poly1305, whose
// nonces are long enough never to repeat. An empty value stays empty.
type sealer struct {
	id       []byte
	cipher   cipher.AEAD
	hashKeys []byte // of KeySize each, oldest first
}

func (s *sealer) seal(column *sealedColumn, data []byte, row []any) []byte {
	if s == nil || len(data) == 0 {
		return blob(data)
	}
	header := len(s.id) + s.cipher.NonceSize()
	sealed := make([]byte, header, header+len(data)+s.cipher.Overhead())
	copy(sealed, s.id)
	nonce := sealed[len(s.id):]
	rand.Read(nonce)
	return s.cipher.Seal(sealed, nonce, data, column.place(row))
}

func (s *sealer) open(column *sealedColumn, stored []byte, row []any) ([]byte, error) {
	if s == nil || len(stored) == 0 {
		return bytes.Clone(stored), nil
	}
	header := len(s.id) + s.cipher.NonceSize()
	if len(stored) >= header && bytes.HasPrefix(stored, s.id) {
		data, err := s.cipher.Open(nil, stored[len(s.id):header], stored[header:], column.place(row))
		if err == nil {
			return data, nil
		}
	}
	return nil, fmt.Errorf("a value in %s.%s is %w, or the database's key has changed", column.table, column.name, checkpoint.ErrDamaged)
}

// place names a value's column and row, without ambiguity.
func (c *sealedColumn) place(row []any) []byte {
	if len(row) != len(c.boundTo) {
		panic(fmt.Sprintf("sqldb: %s.%s is bound to %v", c.table, c.name, c.boundTo))
	}
	place := appendText(make([]byte, 0, 96), c.table)
	place = appendText(place, c.name)
	for _, part := range row {
		switch part := part.(type) {
		case string:
			place = appendText(place, part)
		case *string:
			place = appendText(place, *part)
		case []byte:
			place = appendText(place, part)
		case int64:
			place = binary.AppendVarint(place, part)
		case *int64:
			place = binary.AppendVarint(place, *part)
		case int:
			place = binary.AppendVarint(place, int64(part))
		case *int:
			place = binary.AppendVarint(place, int64(*part))
		default:
			panic(fmt.Sprintf("sqldb: a %T can't name a row of %s", part, c.table))
		}
	}
	return place
}

func appendText[T string | []byte](to []byte, text T) []byte {
	return append(binary.AppendUvarint(to, uint64(len(text))), text...)
}

// hash returns what stands for data in an index.
func (s *sealer) hash(data []byte) []byte {
	if s == nil {
		return data
	}
	for key := range slices.Chunk(s.hashKeys, KeySize) {
		data = keyedHash(key, data)
	}
	return data
}

func (s *sealer) term(term int64) int64 {
	if s == nil {
		return term
	}
	for key := range slices.Chunk(s.hashKeys, KeySize) {
		term = keyedTerm(key, term)
	}
	return term
}

func keyedHash(key, data []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write(data)
	return mac.Sum(nil)
}

func keyedTerm(key []byte, term int64) int64 {
	sum := keyedHash(key, binary.BigEndian.AppendUint64(nil, uint64(term)))
	return int64(binary.BigEndian.Uint64(sum))
}
