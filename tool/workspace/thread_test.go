package workspace_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/gyregraph/gyre/tool/workspace"
)

func threadSession(t *testing.T) *session {
	w := workspace.InThread()
	return newSession(t, w, w.Tools())
}

func TestFilesForkRewindAndVanishWithTheirThread(t *testing.T) {
	s := threadSession(t)
	s.do(call("write_file", args{"path": "plan.md", "content": "Go by train."}))
	early := must(s.thread.State(t.Context())).ID
	s.do(call("edit_file", edit("plan.md", "train", "boat")))
	s.do(call("write_file", args{"path": "later.md", "content": "Pack."}))
	late := must(s.thread.State(t.Context())).ID
	if err := s.thread.Copy(t.Context(), "fork"); err != nil {
		t.Fatal(err)
	}

	s.thread = s.graph.Thread("fork")
	s.do(call("edit_file", edit("plan.md", "boat", "plane")))
	s.holds("plan.md", "Go by plane.")

	s.thread = s.graph.Thread("t").At(early)
	s.do(call("edit_file", edit("plan.md", "train", "bike")))
	s.thread = s.graph.Thread("t")
	s.thread.Evict()
	s.holds("plan.md", "Go by bike.")
	s.gives("list_files", nil, "plan.md")

	s.thread = s.graph.Thread("t").At(late)
	s.holds("plan.md", "Go by boat.")

	s.thread = s.graph.Thread("t")
	if err := s.thread.Delete(t.Context()); err != nil {
		t.Fatal(err)
	}
	s.gives("list_files", nil, "The folder is empty.")
}

func TestAnEditCostsWhatItChanged(t *testing.T) {
	s := threadSession(t)
	var text strings.Builder
	for i := range 20_000 {
		fmt.Fprintf(&text, "line %d of a long file\n", i)
	}
	s.put("long", text.String())
	s.do(call("read_file", args{"path": "long", "limit": 1}))
	stored := func() int {
		var export bytes.Buffer
		if err := s.thread.Export(t.Context(), &export); err != nil {
			t.Fatal(err)
		}
		return export.Len()
	}
	before := stored()
	const edits = 20
	for i := range edits {
		s.gives("edit_file", edit("long", fmt.Sprintf("line %d of", 900*i), "é"), "Saved long.")
	}
	if each := (stored() - before) / edits; each > 4000 {
		t.Errorf("a turn with an edit of a file of %d bytes takes %d", text.Len(), each)
	}
}

func TestABadWriteIsNamed(t *testing.T) {
	files := workspace.Files{{Path: "a", Text: "x"}, {Path: "a", Part: &workspace.Part{End: 2}}, {Path: "./b", Base64: "?"}, {Path: "/"}}
	if got := fmt.Sprint(files.Paths()); got != "[a b]" {
		t.Error(got)
	}
	for _, name := range files.Paths() {
		if _, err := files.Read(name); err == nil || !strings.HasPrefix(err.Error(), name+": ") {
			t.Errorf("%s: %v", name, err)
		}
	}
}
