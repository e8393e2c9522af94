package cli

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/joho/godotenv"
)

// envErr is why .env could not be loaded. It stops every command.
var envErr error

func init() {
	if envErr = loadEnv(".env"); envErr != nil {
		// Said at once, since main may fail for want of a key before any command runs.
		newConsole(os.Stderr).failure(envErr)
	}
}

func loadEnv(path string) error {
	// Python's virtual environments are often folders of this name.
	if info, err := os.Stat(path); err != nil || info.IsDir() {
		return nil
	}
	text, err := readText(path, nil, maxEnv)
	if err != nil {
		return err
	}
	vars, err := parseEnv(text)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	for _, name := range withLostText(text, vars) {
		if _, set := os.LookupEnv(name); !set {
			return fmt.Errorf("%s: the value of %s has a $ before a name that no earlier line sets: put the value in single quotes", path, name)
		}
	}
	for name, value := range vars {
		if _, set := os.LookupEnv(name); !set {
			err = errors.Join(err, os.Setenv(name, value))
		}
	}
	return err
}

var reference = regexp.MustCompile(`\$\(?\{?([A-Z0-9_]+)`)

var assignment = regexp.MustCompile(`^\s*(?:export\s+)?([\w.]+)\s*[=:]`)

const maxExpanded = 16 << 20

// expandsPast bounds the values from above, since references to references
// can double with each line and the parser has no limit.
func expandsPast(text string, limit int) bool {
	sizes, name, total := map[string]int{}, "", 0
	for line := range strings.Lines(text) {
		if match := assignment.FindStringSubmatch(line); match != nil {
			name = match[1]
		}
		size := len(line)
		for _, match := range reference.FindAllStringSubmatch(line, -1) {
			size += sizes[match[1]]
		}
		if sizes[name], total = sizes[name]+size, total+size; total > limit {
			return true
		}
	}
	return false
}

// withLostText lists the variables whose value refers to an unset one, which the
// parser silently drops: a password would lose a part. It finds them by parsing
// again with each such name set to a marker.
func withLostText(text string, vars map[string]string) (names []string) {
	var markers strings.Builder
	for _, match := range reference.FindAllStringSubmatch(text, -1) {
		markers.WriteString(match[1] + "=unset\n")
	}
	marked, _ := godotenv.Unmarshal(markers.String() + text) // the text has parsed before
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		if marked[name] != vars[name] {
			names = append(names, name)
		}
	}
	return names
}

// parseEnv says where a fault is, and never what: the file holds keys.
func parseEnv(text string) (map[string]string, error) {
	if expandsPast(text, maxExpanded) {
		return nil, fmt.Errorf("its $ references expand to more than %d MiB", maxExpanded>>20)
	}
	parse := func(text string) (map[string]string, bool) {
		vars, err := godotenv.Unmarshal(text)
		_, nameless := vars[""]
		return vars, err == nil && !nameless
	}
	if vars, ok := parse(text); ok {
		return vars, nil
	}
	// A quoted value may span lines, so the fault follows the last line that ends a whole entry.
	good, n, entry := 0, 0, ""
	for line := range strings.Lines(text) {
		n, entry = n+1, entry+line
		if _, ok := parse(entry); ok {
			good, entry = n, ""
		} else if n-good > 200 {
			break
		}
	}
	return nil, fmt.Errorf("line %d is not NAME=value, or a quote in it is never closed", good+1)
}
