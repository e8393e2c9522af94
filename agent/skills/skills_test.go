package skills_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/text/encoding/unicode"

	"github.com/gyregraph/gyre/agent/skills"
)

const release = "---\nname: release\ndescription: Cuts a release.\nmetadata:\n  author: us\n---\n# Steps\nTag it.\n"

func folder(files map[string]string) fstest.MapFS {
	fsys := fstest.MapFS{}
	for name, text := range files {
		fsys[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return fsys
}

func Example() {
	found, err := skills.Load(folder(map[string]string{"release/SKILL.md": release}), "")
	if err != nil {
		log.Print(err) // the other skills still work
	}
	use := skills.Tool(found)
	fmt.Println(use.Spec().Description)
	// Output:
	// Gives the instructions of a skill. When a task fits one of these, use it first and follow it.
	//
	// - release: Cuts a release.
}

func TestSkillsAsPeopleWriteThem(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(release)
	described := func(text string) string { return strings.Replace(release, "Cuts a release.", text, 1) }
	for text, want := range map[string]string{
		"\ufeff\n" + release:                         "Cuts a release.",
		strings.ReplaceAll(release, ": ", ":\u00a0"): "Cuts a release.",
		utf16: "Cuts a release.",
		strings.ReplaceAll(release, "\n", " \r\n"):         "Cuts a release.",
		strings.Replace(release, "name: release\n", "", 1): "Cuts a release.",
		described("Use when: asked for #1\n  or \"two\""):  `Use when: asked for #1 or "two"`,
		described(">\n  Folded\n  text."):                  "Folded text.",
		described(`"Quoted: \"yes\""`):                     `Quoted: "yes"`,
	} {
		found, err := skills.Load(folder(map[string]string{"team/release/skill.md": text}), "")
		if err != nil || len(found) != 1 || found[0].Name != "release" || found[0].Description != want {
			t.Fatalf("%q gives %+v, %v", text, found, err)
		}
		if got, err := skills.Tool(found).Call(t.Context(), nil, `{"name":"release"}`); !strings.HasSuffix(got.Text, "\nTag it.") {
			t.Errorf("%q has the instructions %q, %v", text, got.Text, err)
		}
	}
}

func TestABrokenSkillIsNamedAndTheRestLoad(t *testing.T) {
	found, err := skills.Load(folder(map[string]string{
		"bare/SKILL.md":    "# No front matter",
		"mute/SKILL.md":    "---\nname: mute\n---\n",
		"manual/SKILL.md":  "---\ndescription: Only by hand.\ndisable-model-invocation: true\n---\n",
		"release/SKILL.md": release,
		"README.md":        "Skills.",
	}), "")
	if len(found) != 1 || err == nil || !strings.Contains(err.Error(), "bare") || !strings.Contains(err.Error(), "no description") {
		t.Errorf("got %+v, %v", found, err)
	}
	if found, err := skills.Load(os.DirFS(filepath.Join(t.TempDir(), "absent")), ""); found != nil || err != nil {
		t.Errorf("no folder gives %v, %v", found, err)
	}
}

func TestOnlyASkillsOwnFilesAreRead(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, folder(map[string]string{"release/SKILL.md": release, "release/notes/faq.md": "Ask.", "key": "hush"})); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("..", filepath.Join(dir, "release", "up")); err != nil {
		t.Skip(err)
	}
	found, _ := skills.Load(os.DirFS(dir), dir)
	use := skills.Tool(found)
	for args, want := range map[string]string{
		`{"name":"release"}`:                         "notes/faq.md\nCommands find them in " + filepath.Join(dir, "release"),
		`{"name":"release","file":"./notes/faq.md"}`: "Ask.",
		`{"name":"release","file":"../key"}`:         "not a path inside",
		`{"name":"release","file":"up/key"}`:         "has no file",
		`{"name":"other"}`:                           "no skill named",
	} {
		if got, err := use.Call(t.Context(), nil, args); !strings.Contains(fmt.Sprint(got.Text, err), want) {
			t.Errorf("%s gives %q, %v", args, got.Text, err)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(release)
	f.Fuzz(func(t *testing.T, text string) {
		found, _ := skills.Load(folder(map[string]string{"a/SKILL.md": text}), "")
		for _, skill := range found {
			if skill.Name == "" || skill.Description == "" || strings.Contains(skill.Name+skill.Description, "\n") {
				t.Errorf("%q gives %+v", text, skill)
			}
		}
	})
}

func TestLinksInACircleEndTheSearch(t *testing.T) {
	dir := t.TempDir()
	for i := range 60 {
		if err := os.Symlink(".", filepath.Join(dir, fmt.Sprint(i))); err != nil {
			t.Skip(err)
		}
	}
	if _, err := skills.Load(os.DirFS(dir), dir); !strings.Contains(fmt.Sprint(err), "only the first 2000 folders") {
		t.Error(err)
	}
}
