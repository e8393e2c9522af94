// Package dotenv parses .env files. It adds to godotenv what that would
// otherwise lose in silence. Its errors say where a fault is and never what,
// since the file holds keys.
package dotenv

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/joho/godotenv"
)

// A File is what a .env file sets.
type File struct {
	Values map[string]string
	// Incomplete names the variables whose value refers to one that no earlier
	// line sets. The reference is dropped, so a password would lose a part.
	Incomplete []string
}

// maxExpanded bounds the values, since references to references can double with each line.
const maxExpanded = 16 << 20

// Parse reads the text of a file, whose lines end in a line feed.
func Parse(text string) (File, error) {
	if expandsPast(text, maxExpanded) {
		return File{}, fmt.Errorf("its $ references expand to more than %d MiB", maxExpanded>>20)
	}
	text, err := shieldPaths(text)
	if err != nil {
		return File{}, err
	}
	values, ok := parse(text)
	if !ok {
		return File{}, fmt.Errorf("line %d is not NAME=value, or a quote in it is never closed", faultyLine(text))
	}
	file := File{Values: values, Incomplete: incomplete(text, values)}
	for name, value := range values {
		values[name] = strings.ReplaceAll(value, shield, `\`)
	}
	return file, nil
}

var validName = regexp.MustCompile(`^[\w.]+$`)

func parse(text string) (map[string]string, bool) {
	values, err := godotenv.Unmarshal(text + "\n")
	for name := range values {
		if !validName.MatchString(name) {
			return nil, false
		}
	}
	return values, err == nil
}

// faultyLine returns the line after the last that ends a whole entry, since a
// quoted value may span lines.
func faultyLine(text string) int {
	const longestEntry = 200 // lines
	lines := slices.Collect(strings.Lines(text))
	start := 0
	for end := 1; end <= len(lines) && end-start <= longestEntry; end++ {
		if _, ok := parse(strings.Join(lines[start:end], "")); ok {
			start = end
		}
	}
	return start + 1
}

const assignment = `^[ \t]*(?:export[ \t]+)?([\w.]+)[ \t]*[=:][ \t]*`

// shield stands for a backslash that the parser must not see. No variable can hold it.
const shield = "\x00"

var (
	// windowsPath matches a quoted path that starts at a drive, a share or a dot,
	// and whose backslashes are not doubled.
	windowsPath  = regexp.MustCompile(`(?m)` + assignment + `["'](?:[A-Za-z]:|\.\.?|%\w+%|\\\\[\w.-]+)\\(?:[^\\"\n][^"\n]*)?["']`)
	doubleQuoted = regexp.MustCompile(`(?m)` + assignment + `"(?:[^"\\]|\\(?s:.))*"`)
	knownEscape  = regexp.MustCompile(`\\[nr"'\\$]`)
)

// shieldPaths keeps the backslashes in Windows paths from being read as escapes,
// and refuses any other that the parser would drop.
func shieldPaths(text string) (string, error) {
	if at := strings.Index(text, shield); at >= 0 {
		return "", fmt.Errorf("line %d has a NUL byte: save the file as UTF-8", lineAt(text, at))
	}
	text = windowsPath.ReplaceAllStringFunc(text, func(entry string) string {
		return strings.ReplaceAll(entry, `\`, shield)
	})
	for _, at := range doubleQuoted.FindAllStringIndex(text, -1) {
		if strings.Contains(knownEscape.ReplaceAllString(text[at[0]:at[1]], ""), `\`) {
			return "", fmt.Errorf("line %d has a backslash that starts no escape: put the value in single quotes", lineAt(text, at[0]))
		}
	}
	return text, nil
}

func lineAt(text string, offset int) int { return 1 + strings.Count(text[:offset], "\n") }

var (
	reference  = regexp.MustCompile(`\$\(?\{?([A-Z0-9_]+)`)
	entryStart = regexp.MustCompile(assignment)
)

// expandsPast bounds the size of the values from above.
func expandsPast(text string, limit int) bool {
	sizes := map[string]int{}
	name, total := "", 0
	for line := range strings.Lines(text) {
		if match := entryStart.FindStringSubmatch(line); match != nil {
			name = match[1]
		}
		size := len(line)
		for _, match := range reference.FindAllStringSubmatch(line, -1) {
			size += sizes[match[1]]
		}
		sizes[name] += size
		total += size
		if total > limit {
			return true
		}
	}
	return false
}

// incomplete finds [File.Incomplete] by parsing again with each name that is
// referred to set to a marker.
func incomplete(text string, values map[string]string) []string {
	var markers strings.Builder
	for _, match := range reference.FindAllStringSubmatch(text, -1) {
		markers.WriteString(match[1] + "=unset\n")
	}
	marked, _ := parse(markers.String() + text) // the text has parsed before
	var names []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if marked[name] != values[name] {
			names = append(names, name)
		}
	}
	return names
}
