package uid

import "github.com/google/uuid"

// Ordered returns a version 7 UUID. Those made later sort higher, so a database
// index on them grows at one end instead of all over.
func Ordered() string { return uuid.Must(uuid.NewV7()).String() }

// Named returns the UUID that the name always has.
func Named(name string) string {
	return uuid.NewSHA1(uuid.NameSpaceURL, []byte("gyre:"+name)).String()
}

// Canonical returns a UUID in lower case, or false if text is not one.
func Canonical(text string) (string, bool) {
	id, err := uuid.Parse(text)
	return id.String(), err == nil && len(text) == 36
}
