// Package uid makes unique identifiers cheaply. They are not secrets.
package uid

import (
	"encoding/binary"
	"math/rand/v2"

	"github.com/google/uuid"
)

// New returns a version 4 UUID. It draws on the runtime's ChaCha8 generator,
// which is several times faster than crypto/rand.
func New() string {
	var id uuid.UUID
	binary.LittleEndian.PutUint64(id[:8], rand.Uint64())
	binary.LittleEndian.PutUint64(id[8:], rand.Uint64())
	id[6] = id[6]&0x0f | 0x40
	id[8] = id[8]&0x3f | 0x80
	return id.String()
}
