package wire

import (
	"hash/maphash"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/internal/schema"
)

// A memory holds what a client has worked out or found out, since an agent
// sends the same tools and the same history with every request.
type memory struct {
	seed     maphash.Seed
	schemas  *lru.Cache[schemaKey, []byte]
	shrunk   *lru.Cache[uint64, string]   // images in base64, or empty if they can't be made to fit
	refused  *lru.Cache[uint64, struct{}] // attachments that the server did not take
	filtered *lru.Cache[uint64, struct{}] // messages that its content filter refuses
	lasting  atomic.Uint64                // a bit for each concession that the server always needs
}

type schemaKey struct {
	hash        uint64
	form        chat.SchemaForm
	simpleNames bool
}

func newMemory() *memory {
	return &memory{
		seed:     maphash.MakeSeed(),
		schemas:  newCache[schemaKey, []byte](2048),
		shrunk:   newCache[uint64, string](128),
		filtered: newCache[uint64, struct{}](4096),
		refused:  newCache[uint64, struct{}](4096),
	}
}

func newCache[K comparable, V any](size int) *lru.Cache[K, V] {
	cache, _ := lru.New[K, V](size) // it fails only for a size below 1
	return cache
}

func (m *memory) fitSchema(original []byte, p *Profile) ([]byte, error) {
	key := schemaKey{maphash.Bytes(m.seed, original), p.ToolSchemas, p.SimpleArgumentNames}
	if fitted, ok := m.schemas.Get(key); ok {
		return fitted, nil
	}
	fitted, err := schema.Fit(original, p.ToolSchemas, p.SimpleArgumentNames)
	if err != nil {
		return nil, err
	}
	m.schemas.Add(key, fitted)
	return fitted, nil
}

func (m *memory) fingerprint(b chat.Block) uint64 {
	return maphash.Comparable(m.seed, [2]string{b.URL, b.Base64})
}

func (m *memory) wasRefused(b chat.Block) bool {
	if m.refused.Len() == 0 {
		return false
	}
	_, refused := m.refused.Get(m.fingerprint(b))
	return refused
}

// fitImage returns an attachment within the profile's limits, or false.
func (m *memory) fitImage(b chat.Block, p *Profile) (chat.Block, bool) {
	if !tooLarge(b, p) {
		return b, true
	}
	key := m.fingerprint(b)
	small, known := m.shrunk.Get(key)
	if !known {
		small = shrink(b, p)
		m.shrunk.Add(key, small)
	}
	return chat.Block{Type: chat.BlockImage, MIMEType: "image/jpeg", Base64: small}, small != ""
}
