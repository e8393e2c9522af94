package sqldb

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gyregraph/gyre/store"
)

// vector is an embedding as an argument.
func (db *DB) vector(v []float32) any {
	if v == nil {
		return nil
	}
	if db.postgres {
		return v
	}
	packed, _ := binary.Append(nil, binary.LittleEndian, v) // floats always encode
	return packed
}

// parts is the vectors of a record's parts as an argument. Postgres gets the matrix
// as a literal, since the driver has no form for one in the simple protocol.
func (db *DB) parts(r *store.Record) any {
	if !db.postgres || r.Parts == nil {
		return db.vector(r.Parts)
	}
	matrix := slices.Collect(slices.Chunk(r.Parts, len(r.Vector)))
	return strings.NewReplacer("[", "{", "]", "}", " ", ",").Replace(fmt.Sprint(matrix))
}

// packedVector scans what [DB.vector] stored in SQLite, reusing its memory.
type packedVector []float32

func (p *packedVector) Scan(value any) error {
	if value == nil {
		*p = (*p)[:0]
		return nil
	}
	packed, ok := value.([]byte)
	if !ok || len(packed) == 0 || len(packed)%4 != 0 {
		return fmt.Errorf("a stored embedding is damaged: it is a %T of %d bytes", value, len(packed))
	}
	v := slices.Grow((*p)[:0], len(packed)/4)[:len(packed)/4]
	for i := range v {
		v[i] = math.Float32frombits(binary.LittleEndian.Uint32(packed[4*i:]))
	}
	*p = v
	return nil
}

// pgvector returns an expression for the negative dot product of two real[].
// The first call installs the extension if need be, and finds its schema,
// which need not be on the search path.
func (db *DB) pgvector(ctx context.Context, a, b string) (string, error) {
	schema := db.vectorSchema.Load()
	if schema == nil {
		err := db.writeAs(ctx, repeatable, func(t *tx) error {
			if _, err := t.exec(lockSchema + `; CREATE EXTENSION IF NOT EXISTS vector`); err != nil {
				return err
			}
			name, err := selectOne(ctx, t, scalar[string], `SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'vector'`)
			schema = &name
			return err
		})
		if err != nil {
			return "", fmt.Errorf("search by meaning needs pgvector; have it installed and run CREATE EXTENSION vector: %w", err)
		}
		db.vectorSchema.Store(schema)
	}
	return fmt.Sprintf(`(%[2]s::%[1]s.vector OPERATOR(%[1]s.<#>) %[3]s::%[1]s.vector)`, *schema, a, b), nil
}
