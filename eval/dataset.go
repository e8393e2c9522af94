package eval

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/jsonc"
	"github.com/gyregraph/gyre/internal/uid"
)

// The limits of a dataset, all of which is held in memory.
const (
	maxDatasetBytes = 512 << 20
	maxLines        = 2_000_000
)

// The columns that have a meaning of their own.
const (
	idColumn       = "id"
	inputColumn    = "input"
	expectedColumn = "expected"
	toolsColumn    = "tools"
	metadataColumn = "metadata"
)

// headings maps the ways to write those columns, after fold, to their names.
var headings = map[string]string{
	"id":             idColumn,
	"input":          inputColumn,
	"inputs":         inputColumn,
	"expected":       expectedColumn,
	"expectedanswer": expectedColumn,
	"expectedoutput": expectedColumn,
	"tools":          toolsColumn,
	"expectedtools":  toolsColumn,
	"metadata":       metadataColumn,
}

// fold drops the letter case, spaces and punctuation of a heading.
func fold(heading string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, heading)
}

// A row is one case as a file has it.
type row struct {
	line  int
	cells map[string]json.RawMessage // by heading; empty cells are left out
}

// Read reads the cases for a graph from JSON Lines, or from CSV with commas,
// semicolons or tabs. The columns are id, input, expected and tools. Without
// input, the columns that are named as the graph's input fields make up the input.
// All others are metadata. A case with no id gets one from its input.
//
// The error wraps [ErrInvalid], and names the lines that are wrong.
func Read(r io.Reader, graph gyre.Hostable) ([]Case, error) {
	text, err := readText(r)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	reader := caseReader{target: newTarget(graph), lines: map[string]int{}, repeats: map[string]int{}}
	rows := reader.csvRows(text)
	if jsonStart.MatchString(text) {
		rows = jsonRows(text)
	}
	var cases []Case
	var bad faults
	for row, err := range rows {
		var c Case
		if err == nil {
			c, err = reader.read(row)
		}
		if err != nil {
			bad.add(fmt.Sprint("line ", row.line), err)
		}
		cases = append(cases, c)
	}
	if err := bad.err(); err != nil {
		return nil, err
	}
	if len(cases) == 0 {
		return nil, fmt.Errorf("%w: there are no cases", ErrInvalid)
	}
	return cases, nil
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// readText reads UTF-8, or UTF-16 with a byte order mark, and ends its lines in \n. It refuses
// a code page, since nothing in a file says which one it is, and a wrong guess would change the cases.
func readText(r io.Reader) (string, error) {
	decoded := transform.NewReader(r, textunicode.BOMOverride(transform.Nop))
	data, err := io.ReadAll(io.LimitReader(decoded, maxDatasetBytes+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxDatasetBytes {
		return "", fmt.Errorf("the dataset is larger than %d MiB", maxDatasetBytes>>20)
	}
	text := lineEnds.Replace(string(data))
	number := 0
	for line := range strings.Lines(text) {
		number++
		if !utf8.ValidString(line) || strings.Contains(line, "\x00") {
			return "", fmt.Errorf(`line %d is not UTF-8 text: in a spreadsheet, save the dataset as "CSV UTF-8"`, number)
		}
		if number > maxLines {
			return "", fmt.Errorf("the dataset has more than %d lines", maxLines)
		}
	}
	return text, nil
}

var (
	// jsonStart matches an object or a list of them, after any lines to ignore.
	jsonStart = regexp.MustCompile("^(\\s*(#|//|```).*\\n)*[\\s\\[]*\\{")
	// ignoredLine matches a blank line, a comment or a Markdown fence.
	ignoredLine = regexp.MustCompile("^\\s*($|#|//|```)")
)

// jsonRows yields the object on each line.
func jsonRows(text string) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		number := 0
		for line := range strings.Lines(text) {
			number++
			if ignoredLine.MatchString(line) {
				continue
			}
			if strings.HasPrefix(strings.TrimSpace(line), "[") {
				yield(row{line: number}, errors.New("this is a JSON list: put each case on a line of its own, as jq -c '.[]' does"))
				return
			}
			cells, err := jsonCells(line)
			if !yield(row{number, cells}, err) {
				return
			}
		}
	}
}

func jsonCells(line string) (map[string]json.RawMessage, error) {
	data, err := jsonc.Standardize([]byte(line))
	if err != nil {
		reason := strings.TrimPrefix(err.Error(), "hujson: line 1, ")
		return nil, fmt.Errorf("each line must be one whole JSON object: %s", reason)
	}
	cells := asObject(data)
	if cells == nil {
		return nil, errors.New("each line must be one whole JSON object")
	}
	maps.DeleteFunc(cells, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	return cells, nil
}

// A caseReader turns the rows of one dataset into cases.
type caseReader struct {
	target
	lines   map[string]int // where each id was first used
	repeats map[string]int // how often each input without an id has come
}

func (r *caseReader) read(row row) (Case, error) {
	known, others, err := sortCells(row.cells)
	if err != nil {
		return Case{}, err
	}
	c := Case{ID: strings.TrimSpace(asText(known[idColumn])), Input: known[inputColumn], Expected: known[expectedColumn]}
	if c.Input == nil {
		c.Input, err = r.takeFields(others)
		if err != nil {
			return Case{}, err
		}
	}
	c.Tools, err = toolNames(known[toolsColumn])
	if err != nil {
		return Case{}, err
	}
	c.Metadata = metadata(known[metadataColumn], others)
	if c.ID == "" {
		c.ID = r.idFor(c.Input)
	}
	if first, taken := r.lines[c.ID]; taken {
		return Case{}, fmt.Errorf("the id %q is also on line %d", c.ID, first)
	}
	r.lines[c.ID] = row.line
	return c, r.check(c)
}

// sortCells parts the cells whose columns have a meaning of their own from the others.
func sortCells(cells map[string]json.RawMessage) (known, others map[string]json.RawMessage, err error) {
	known = map[string]json.RawMessage{}
	others = map[string]json.RawMessage{}
	for heading, value := range cells {
		column, ok := headings[fold(heading)]
		switch {
		case !ok:
			others[heading] = value
		case known[column] != nil:
			return nil, nil, fmt.Errorf("two columns give %q", column)
		default:
			known[column] = value
		}
	}
	return known, others, nil
}

// fieldFor returns the input field that a heading names, or nothing.
func (r *caseReader) fieldFor(heading string) string {
	if r.schema.Properties[heading] != nil {
		return heading
	}
	for _, field := range slices.Sorted(maps.Keys(r.schema.Properties)) {
		if fold(field) == fold(heading) {
			return field
		}
	}
	return ""
}

// takeFields moves the cells that name input fields into an object.
func (r *caseReader) takeFields(cells map[string]json.RawMessage) (json.RawMessage, error) {
	fields := map[string]json.RawMessage{}
	for heading, value := range cells {
		if field := r.fieldFor(heading); field != "" {
			fields[field] = value
			delete(cells, heading)
		}
	}
	if len(fields) == 0 {
		return nil, errors.New("there is no input")
	}
	return codec.Marshal(fields)
}

// idFor makes an id that stays the same when rows are added or sorted.
func (r *caseReader) idFor(input json.RawMessage) string {
	digest := uid.Named(canonical(input))
	id := digest[len(digest)-12:]
	r.repeats[id]++
	if n := r.repeats[id]; n > 1 {
		return fmt.Sprintf("%s-%d", id, n)
	}
	return id
}

// toolNames reads a list of names, or a text that lists them or says "none".
func toolNames(cell json.RawMessage) ([]string, error) {
	if cell == nil {
		return nil, nil
	}
	text := strings.TrimSpace(asText(cell))
	names := []string{}
	switch _, isText := asString(cell); {
	case strings.EqualFold(text, "none"):
	case isText && !strings.HasPrefix(text, "["):
		names = strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(",;|", r) })
	case codec.Unmarshal([]byte(text), &names) != nil:
		return nil, errors.New(`tools must be a list of names, or "none"`)
	}
	return names, nil
}

// metadata joins the metadata column, whose members count as columns, and the unknown ones.
func metadata(column json.RawMessage, others map[string]json.RawMessage) map[string]string {
	if members := asObject(column); members != nil {
		maps.Copy(others, members)
	} else if column != nil {
		others[metadataColumn] = column
	}
	if len(others) == 0 {
		return nil
	}
	texts := make(map[string]string, len(others))
	for name, value := range others {
		texts[name] = asText(value)
	}
	return texts
}
