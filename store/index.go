package store

import (
	"context"
	"strings"

	"github.com/tidwall/gjson"
)

// WithEmbedder turns on search by meaning. Each item that is put is embedded
// by the given fields of its value, or with none by its whole JSON. A field is
// a path such as "author.name", which passes through lists.
func WithEmbedder(embedder Embedder, fields ...string) Option {
	return func(s *Store) {
		s.embedder = embedder
		s.fields = fields
	}
}

// Index embeds the item by these fields, in place of those given to [WithEmbedder].
func Index(fields ...string) PutOption { return func(p *putSettings) { p.fields = fields } }

// NoIndex keeps the item from the embedder, and so out of searches by meaning.
func NoIndex() PutOption { return func(p *putSettings) { p.noIndex = true } }

// index gives a vector to each record that has a text to embed.
func (s *Store) index(ctx context.Context, records []Record, settings putSettings) error {
	if settings.noIndex || s.embedder == nil && len(settings.fields) == 0 {
		return nil
	}
	paths, err := fieldPaths(settings.fields)
	if err != nil {
		return err
	}
	var texts []string
	var indexed []*Record
	for i := range records {
		if text := textAt(records[i].Value, paths); text != "" {
			texts = append(texts, text)
			indexed = append(indexed, &records[i])
		}
	}
	if len(texts) == 0 {
		return nil
	}
	embeddings, err := s.embed(ctx, texts, false)
	if err != nil {
		return err
	}
	for i, record := range indexed {
		record.Vector = embeddings[i].whole
		record.Parts = embeddings[i].parts
		record.Embedder = s.embedder.Name()
	}
	return nil
}

// fieldPaths parses the fields to embed. An empty path leads to the whole value.
func fieldPaths(fields []string) ([][]string, error) {
	if len(fields) == 0 {
		return [][]string{nil}, nil
	}
	paths := make([][]string, len(fields))
	for i, field := range fields {
		// "$" and "[*]" are how LangGraph's clients name the whole value and a list's elements.
		if field == "$" {
			continue
		}
		path := strings.ReplaceAll(field, "[*]", "")
		if field == "" || strings.ContainsAny(path, "[{*") {
			return nil, invalid("the field %q to embed is not a path such as author.name", field)
		}
		paths[i] = strings.Split(path, ".")
	}
	return paths, nil
}

// textAt joins the texts at the paths in a value.
func textAt(value []byte, paths [][]string) string {
	root := gjson.ParseBytes(value)
	var texts []string
	for _, path := range paths {
		texts = appendTexts(texts, root, path)
	}
	return strings.Join(texts, "\n")
}

func appendTexts(texts []string, v gjson.Result, path []string) []string {
	switch {
	case v.IsArray() && len(path) > 0:
		for _, element := range v.ForEach {
			texts = appendTexts(texts, element, path)
		}
	case v.IsObject() && len(path) > 0:
		return appendTexts(texts, member(v, path[0]), path[1:])
	case len(path) == 0 && v.String() != "":
		return append(texts, v.String())
	}
	return texts
}
