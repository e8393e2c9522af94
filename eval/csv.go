package eval

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/textinput"
)

// maxTitleLines is how far down a file its header may be.
const maxTitleLines = 50

// A header is the row of a CSV file that names its columns.
type header struct {
	line      int
	separator rune
	headings  []string
	hasInput  bool   // whether one column holds the whole input
	known     int    // how many of the headings mean something
	rest      string // the file after it
}

// csvRows yields the rows under the header, but for empty ones, repeats of the header and a Markdown fence.
func (r *caseReader) csvRows(text string) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		h, err := r.findHeader(text)
		if err != nil {
			yield(row{line: max(h.line, 1)}, err)
			return
		}
		records := newCSVReader(h.rest, h.separator)
		for {
			record, err := records.Read()
			if errors.Is(err, io.EOF) {
				return
			}
			if fault, ok := errors.AsType[*csv.ParseError](err); ok {
				// After a stray quote there is no telling where the next row starts.
				yield(row{line: h.line + fault.StartLine}, fmt.Errorf("%w: put the cell in quotes, and double those inside it", fault.Err))
				return
			}
			record = trimCells(record)
			if len(record) == 0 || slices.Equal(record, h.headings) || slices.Equal(record, []string{"```"}) {
				continue
			}
			line, _ := records.FieldPos(0)
			cells, err := r.csvCells(h, record)
			if !yield(row{h.line + line, cells}, err) {
				return
			}
		}
	}
}

func newCSVReader(text string, separator rune) *csv.Reader {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma = separator
	reader.FieldsPerRecord = -1
	reader.TrimLeadingSpace = separator != '\t' // which it would take for a space
	return reader
}

// trimCells drops the space around each cell, and the empty cells at the end.
func trimCells(record []string) []string {
	end := 0
	for i, cell := range record {
		record[i] = strings.TrimSpace(cell)
		if record[i] != "" {
			end = i + 1
		}
	}
	return record[:end]
}

// findHeader returns the first line that names an input, with the separator
// under which most of its headings mean something.
func (r *caseReader) findHeader(text string) (header, error) {
	for number := 1; number <= maxTitleLines && text != ""; number++ {
		var line string
		line, text, _ = strings.Cut(text, "\n")
		var best header
		for _, separator := range ",;\t|" {
			if h := r.readHeader(line, separator); h.known > best.known {
				best = h
			}
		}
		if best.known > 0 {
			best.line = number
			best.rest = text
			return best, best.checkDistinct()
		}
	}
	wanted := `a column "input"`
	if fields := slices.Sorted(maps.Keys(r.schema.Properties)); len(fields) > 0 {
		wanted += ", or one of the graph's fields: " + strings.Join(fields, ", ")
	}
	return header{}, errors.New("there is no header that names " + wanted)
}

// readHeader returns the zero header unless the line names an input.
func (r *caseReader) readHeader(line string, separator rune) header {
	record, err := newCSVReader(line, separator).Read()
	if err != nil {
		return header{}
	}
	h := header{separator: separator, headings: trimCells(record)}
	hasField := false
	for _, heading := range h.headings {
		column, reserved := headings[fold(heading)]
		isField := !reserved && r.fieldFor(heading) != ""
		if reserved || isField {
			h.known++
		}
		h.hasInput = h.hasInput || column == inputColumn
		hasField = hasField || isField
	}
	if !h.hasInput && !hasField {
		return header{}
	}
	return h
}

func (h header) checkDistinct() error {
	seen := map[string]bool{}
	for _, heading := range h.headings {
		name := strings.ToLower(heading)
		if seen[name] && name != "" {
			return fmt.Errorf("two columns are named %q", heading)
		}
		seen[name] = true
	}
	return nil
}

func (r *caseReader) csvCells(h header, record []string) (map[string]json.RawMessage, error) {
	if len(record) > len(h.headings) {
		return nil, fmt.Errorf("it has %d cells, and the header %d: put a cell with %q in quotes", len(record), len(h.headings), h.separator)
	}
	cells := map[string]json.RawMessage{}
	for i, text := range record {
		heading := h.headings[i]
		if text == "" || heading == "" {
			continue
		}
		value, err := r.csvValue(h, heading, text)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", heading, err)
		}
		cells[heading] = value
	}
	return cells, nil
}

// csvValue gives a cell the type that its column has.
func (r *caseReader) csvValue(h header, heading, text string) (json.RawMessage, error) {
	column, reserved := headings[fold(heading)]
	_, refusal := textinput.Value(r.schema, text)
	switch {
	case column == inputColumn && refusal != nil:
		return typed(r.schema, text)
	case column == inputColumn && textinput.HasType(r.schema, "string"):
		return codec.Marshal(text)
	case column == inputColumn && strings.HasPrefix(text, `{"`):
		return typed(r.schema, text) // faulty JSON is never taken for text
	case column == inputColumn, column == expectedColumn, column == metadataColumn:
		if asObject([]byte(text)) != nil {
			return []byte(text), nil
		}
	case !reserved && !h.hasInput:
		if field := r.fieldFor(heading); field != "" {
			return typed(r.schema.Properties[field], text)
		}
	}
	return codec.Marshal(text)
}

// typed reads a cell as a value of a schema's type.
func typed(schema *jsonschema.Schema, text string) (json.RawMessage, error) {
	lower := strings.ToLower(text)
	switch {
	case textinput.HasType(schema, "string"):
		return codec.Marshal(text)
	case lower == "true", lower == "false": // spreadsheets write them in capitals
		return []byte(lower), nil
	case textinput.HasType(schema, "array") && !strings.HasPrefix(text, "["):
		item, err := typed(schema.Items, text)
		return slices.Concat([]byte("["), item, []byte("]")), err
	case json.Valid([]byte(text)):
		return []byte(text), nil
	case textinput.HasType(schema, "integer"), textinput.HasType(schema, "number"):
		return nil, fmt.Errorf("%.100q is not a plain number, such as 1234.5", text)
	case textinput.HasType(schema, "boolean"):
		return nil, fmt.Errorf("%.100q is neither true nor false", text)
	}
	return nil, fmt.Errorf("%.100q is not valid JSON", text)
}
