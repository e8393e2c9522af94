package main

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"golang.org/x/net/html/charset"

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

// paragraphs splits a text at its blank lines, and leaves out the headings.
func paragraphs(file, text string) []Passage {
	var passages []Passage
	inParagraph := false
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(line)
		switch {
		case line == "" || strings.HasPrefix(line, "#"):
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
	encoding, _, _ := charset.DetermineEncoding(data, "text/plain; charset=utf-8") // a byte order mark wins
	data, err = encoding.NewDecoder().Bytes(data)
	return strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "").Replace(string(data)), err
}
