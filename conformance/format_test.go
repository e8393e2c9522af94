package conformance

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
)

// These types are those of README.md.

type Case struct {
	Name         string
	Checkpointer bool
	Graph        Graph
	Ops          []Op
	Expect       struct {
		CompileError string `json:"compile_error"`
		Results      []Result
	}
}

type Message struct {
	ID      string `json:"id"`
	Role    string `json:"role"`
	Content string `json:"content,omitempty"`
}

// Values is a State as the cases write it.
type Values struct {
	Text     string            `json:"text,omitempty"`
	N        int               `json:"n,omitempty"`
	Flag     bool              `json:"flag,omitempty"`
	Log      []string          `json:"log,omitempty"`
	Total    int               `json:"total,omitempty"`
	Meta     map[string]string `json:"meta,omitempty"`
	Recent   []string          `json:"recent,omitempty"`
	Messages []Message         `json:"messages,omitempty"`
}

type Update struct {
	Text      *string            `json:"text,omitempty"`
	N         *int               `json:"n,omitempty"`
	Flag      *bool              `json:"flag,omitempty"`
	Log       *[]string          `json:"log,omitempty"`
	Total     *int               `json:"total,omitempty"`
	Meta      *map[string]string `json:"meta,omitempty"`
	Recent    *[]string          `json:"recent,omitempty"`
	Messages  *[]Message         `json:"messages,omitempty"`
	Overwrite []string           `json:"overwrite,omitempty"`
}

type Graph struct {
	Nodes []Node
	Edges [][2]string
	Joins []struct {
		From []string
		To   string
	}
	Branches        []Branch
	InterruptBefore []string `json:"interrupt_before"`
	InterruptAfter  []string `json:"interrupt_after"`
}

type Node struct {
	Name     string
	Do       []Action
	Graph    *Graph
	Ends     []string
	Defer    bool
	Attempts int
}

type Branch struct {
	From       string
	If         []string
	Then, Else Route
	Map        map[string]string
	Ends       []string
}

type Route struct {
	To   []string
	Send []struct {
		Node  string
		State Values
		Count string
	}
}

type Action struct {
	Op     string
	If     []string
	Update Update
	Field  string
	Terms  []string
	Value  string
	Times  int
	Route
	Parent bool
}

type Op struct {
	Op        string
	Thread    string
	At        *int
	Limit     int
	Input     *Update
	Resume    *string
	ResumeMap map[string]string `json:"resume_map"`
	Goto      []string
	Update    *Update
	AsNode    string `json:"as_node"`
}

type Result struct {
	Error      string         `json:"error,omitempty"`
	Runs       map[string]int `json:"runs,omitempty"`
	Values     Values         `json:"values"`
	Interrupts []string       `json:"interrupts,omitempty"`
	Next       []string       `json:"next,omitempty"`
	Frames     []Frame        `json:"frames,omitempty"`
	History    []Entry        `json:"history,omitempty"`
}

type Entry struct {
	Step   int      `json:"step"`
	Source string   `json:"source"`
	Values Values   `json:"values"`
	Next   []string `json:"next,omitempty"`
}

type Frame struct {
	Custom  []string     `json:"custom,omitempty"`
	Updates []NodeUpdate `json:"updates,omitempty"`
	Values  *Values      `json:"values,omitempty"`
}

type NodeUpdate struct {
	Node   string  `json:"node"`
	Update *Update `json:"update,omitempty"`
}

func readCases(t *testing.T) (cases []Case) {
	dir := cmp.Or(os.Getenv("GYRE_CONFORMANCE_DIR"), "cases")
	files, _ := filepath.Glob(filepath.Join(dir, "*.jsonl"))
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for in := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(data, []byte("\uFEFF")))); in.More(); {
			var c Case
			if err := in.Decode(&c); err != nil {
				t.Fatalf("%s: %v", file, err)
			}
			cases = append(cases, c)
		}
	}
	if len(cases) == 0 {
		t.Fatalf("no cases in %s", dir)
	}
	return cases
}

func toJSON(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(data)
}

func fromJSON[T any](data string) (v T) {
	if err := json.Unmarshal([]byte(data), &v); err != nil {
		panic(err)
	}
	return v
}
