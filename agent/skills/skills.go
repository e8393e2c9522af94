// Package skills gives an agent know-how in the open Agent Skills format: folders
// with a SKILL.md. The model is told each skill's name and description, and
// reads the rest when a task calls for it.
package skills

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A Skill is instructions for one kind of task, and the files that they mention.
type Skill struct {
	Name, Description string

	// Files is the skill's folder, with its SKILL.md.
	Files fs.FS
	// Dir is where commands find that folder, if they can.
	Dir string
}

// The limits. The format's own are 64 and 1,024 characters, which real skills overstep a little.
const (
	maxName        = 128
	maxDescription = 4096
	maxFile        = 1 << 20
	maxDepth       = 4    // folders between the top and a skill
	maxFolders     = 2000 // to search, since links can make a few folders seem endless
)

const mainFile = "SKILL.md"

// Load returns the skills in the folders below the top of fsys, which need not
// exist. If commands can reach that top, dir is its path. The error names the
// skills that could not be read, and comes with all that could.
func Load(fsys fs.FS, dir string) ([]Skill, error) {
	l := loader{fsys: fsys, dir: dir}
	l.search(".", 0)
	if l.searched > maxFolders {
		l.faults = append(l.faults, fmt.Errorf("skills in %s: only the first %d folders were searched", cmp.Or(dir, "."), maxFolders))
	}
	return l.skills, errors.Join(l.faults...)
}

type loader struct {
	fsys     fs.FS
	dir      string
	skills   []Skill
	faults   []error
	searched int // folders
}

// search follows links, by which skills are often installed.
func (l *loader) search(folder string, depth int) {
	l.searched++
	if l.searched > maxFolders {
		return
	}
	entries, err := fs.ReadDir(l.fsys, folder)
	if err != nil && depth == 0 && !errors.Is(err, fs.ErrNotExist) {
		l.faults = append(l.faults, fmt.Errorf("skills in %s: %w", cmp.Or(l.dir, folder), err))
	}
	for _, entry := range entries {
		if strings.EqualFold(entry.Name(), mainFile) {
			l.add(folder, entry.Name())
			return
		}
	}
	for _, entry := range entries {
		if !entry.Type().IsRegular() && !skipped(entry.Name()) && depth < maxDepth {
			l.search(path.Join(folder, entry.Name()), depth+1)
		}
	}
}

func skipped(name string) bool { return name == ".git" || name == "node_modules" }

func (l *loader) add(folder, file string) {
	where := filepath.Join(l.dir, folder)
	files, _ := fs.Sub(l.fsys, folder) // the path came from fsys
	about, _, err := parse(files, file)
	if err != nil {
		l.faults = append(l.faults, fmt.Errorf("skill %s: %w", filepath.Join(where, file), err))
		return
	}
	if about.ForPeopleOnly {
		return
	}
	skill := Skill{Name: cmp.Or(about.Name, filepath.Base(where)), Description: about.Description, Files: files}
	if l.dir != "" {
		skill.Dir = where
	}
	l.skills = append(l.skills, skill)
}

type frontMatter struct {
	Name          string `yaml:"name"`
	Description   string `yaml:"description"`
	ForPeopleOnly bool   `yaml:"disable-model-invocation"`
}

var (
	sections = regexp.MustCompile(`(?s)^\s*---[ \t]*\n(.*?)\n[ \t]*---[ \t]*(?:\n|$)(.*)`)
	// bareDescription matches one that is not quoted. Many hold a colon or a
	// number sign, where YAML would fail or see a comment.
	bareDescription = regexp.MustCompile(`(?m)^description:[ \t]+([^\s"'|>].*(?:\n[ \t]+\S.*)*)`)
)

// parse returns the two parts of a SKILL.md.
func parse(files fs.FS, name string) (frontMatter, string, error) {
	var about frontMatter
	text, err := readText(files, name)
	if err != nil {
		return about, "", err
	}
	parts := sections.FindStringSubmatch(text)
	if parts == nil {
		return about, "", errors.New("it does not start with a name and a description between two lines of ---")
	}
	header := strings.ReplaceAll(parts[1], "\u00a0", " ") // as in text copied from a web page
	header = bareDescription.ReplaceAllStringFunc(header, func(entry string) string {
		return "description: " + strconv.Quote(strings.TrimPrefix(entry, "description:"))
	})
	if err := yaml.Unmarshal([]byte(header), &about); err != nil {
		return about, "", err
	}
	about.Name = oneLine(about.Name)
	about.Description = oneLine(about.Description)
	switch {
	case about.Description == "":
		err = errors.New("it has no description")
	case len(about.Name) > maxName || len(about.Description) > maxDescription:
		err = fmt.Errorf("its name is over %d bytes, or its description over %d", maxName, maxDescription)
	}
	return about, strings.TrimSpace(parts[2]), err
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func readText(files fs.FS, name string) (string, error) {
	info, err := fs.Stat(files, name)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() || info.Size() > maxFile {
		return "", fmt.Errorf("it is not a file of at most %d MiB", maxFile>>20)
	}
	file, err := files.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder())))
	if strings.Contains(string(data), "\x00") {
		return "", errors.New("it is binary, or UTF-16 without a byte order mark")
	}
	return lineEnds.Replace(string(data)), err
}
