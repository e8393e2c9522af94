package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gyregraph/gyre/store"
)

// A Passage is a paragraph, and where it starts.
type Passage struct {
	File string `json:"file"`
	Line int    `json:"line"`
	Text string `json:"text"`
}

// readPassages returns an entry for each paragraph of the documents in a folder.
func readPassages(folder fs.FS) ([]store.Entry, error) {
	var entries []store.Entry
	err := fs.WalkDir(folder, ".", func(name string, file fs.DirEntry, err error) error {
		kind := strings.ToLower(path.Ext(name))
		if err != nil || file.IsDir() || kind != ".md" && kind != ".txt" {
			return err
		}
		text, err := readText(folder, name)
		if err != nil {
			return err
		}
		for _, p := range paragraphs(name, text) {
			entries = append(entries, store.Entry{Namespace: []string{"passages", name}, Key: fmt.Sprint(p.Line), Value: p})
		}
		return nil
	})
	if err == nil && len(entries) == 0 {
		err = errors.New("it has no .md or .txt file with text")
	}
	return entries, err
}

var heading = regexp.MustCompile(`^#+ `)

// paragraphs splits a text at its blank lines, and leaves out the headings.
func paragraphs(file, text string) []Passage {
	var passages []Passage
	inParagraph := false
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(line)
		switch {
		case line == "" || heading.MatchString(line):
			inParagraph = false
		case inParagraph:
			passages[len(passages)-1].Text += " " + line
		default:
			passages = append(passages, Passage{File: file, Line: i + 1, Text: line})
			inParagraph = true
		}
	}
	return passages
}

func readText(folder fs.FS, name string) (string, error) {
	data, err := fs.ReadFile(folder, name)
	if err != nil {
		return "", err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return "", fmt.Errorf("%s is not text in UTF-8, or in UTF-16 with a byte order mark", name)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), nil
}
