package store

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode/utf8"
)

// Each label of an encoded namespace ends in NUL. The escapes keep the labels' order.
var (
	escape   = strings.NewReplacer("\x00", "\x01\x01", "\x01", "\x01\x02")
	unescape = strings.NewReplacer("\x01\x01", "\x00", "\x01\x02", "\x01")
)

// prefix encodes labels, which may be none, within the store's scope.
func (s *Store) prefix(labels []string) (string, error) {
	var encoded strings.Builder
	for _, label := range slices.Concat(s.scope, labels) {
		if label == "" || !utf8.ValidString(label) {
			return "", invalid("a namespace label is empty or not UTF-8: %.40q", label)
		}
		encoded.WriteString(escape.Replace(label))
		encoded.WriteByte(0)
		if encoded.Len() > MaxNamespace {
			return "", invalid("the namespace is longer than %d bytes", MaxNamespace)
		}
	}
	return encoded.String(), nil
}

func (s *Store) namespace(labels []string) (string, error) {
	if len(labels)+len(s.scope) == 0 {
		return "", invalid("the namespace is empty")
	}
	return s.prefix(labels)
}

func (s *Store) id(namespace []string, key string) (ID, error) {
	if len(key) > MaxKey {
		return ID{}, invalid("the key is longer than %d bytes", MaxKey)
	}
	if key == "" || !utf8.ValidString(key) {
		return ID{}, invalid("the key is empty or not UTF-8: %.40q", key)
	}
	encoded, err := s.namespace(namespace)
	return ID{Namespace: encoded, Key: key}, err
}

func split(encoded string) []string {
	labels := strings.Split(strings.TrimSuffix(encoded, "\x00"), "\x00")
	if strings.Contains(encoded, "\x01") {
		for i, label := range labels {
			labels[i] = unescape.Replace(label)
		}
	}
	return labels
}

// A NamespaceQuery selects namespaces. A zero field selects all, but for Limit.
type NamespaceQuery struct {
	// Prefix and Suffix are the first and last labels. The label "*" matches any.
	Prefix, Suffix []string
	// MaxDepth cuts the namespaces that match to so many labels.
	MaxDepth int
	// Limit is the size of a page, 100 by default, and Offset the number to skip.
	Limit, Offset int
}

// Namespaces lists the namespaces that hold items, in order.
func (s *Store) Namespaces(ctx context.Context, query NamespaceQuery) ([][]string, error) {
	end, err := pageEnd(cmp.Or(query.Limit, 100), query.Offset)
	if err != nil {
		return nil, err
	}
	if query.MaxDepth < 0 {
		return nil, invalid("the depth %d is negative", query.MaxDepth)
	}
	fixed := query.Prefix
	if wildcard := slices.Index(fixed, "*"); wildcard >= 0 {
		fixed = fixed[:wildcard]
	}
	prefix, err := s.prefix(fixed)
	if err != nil {
		return nil, err
	}
	var found [][]string
	err = s.backend.Namespaces(ctx, prefix, clock(), func(encoded string) bool {
		labels := split(encoded)[len(s.scope):]
		if !query.matches(labels) {
			return true
		}
		if query.MaxDepth > 0 {
			labels = labels[:min(len(labels), query.MaxDepth)]
		}
		if len(found) == 0 || !slices.Equal(found[len(found)-1], labels) {
			found = append(found, labels)
		}
		return len(found) < end
	})
	if err != nil {
		return nil, err
	}
	return found[min(query.Offset, len(found)):], nil
}

func (q NamespaceQuery) matches(labels []string) bool {
	fits := func(pattern, label string) bool { return pattern == "*" || pattern == label }
	return len(labels) >= max(len(q.Prefix), len(q.Suffix)) &&
		slices.EqualFunc(q.Prefix, labels[:len(q.Prefix)], fits) &&
		slices.EqualFunc(q.Suffix, labels[len(labels)-len(q.Suffix):], fits)
}
