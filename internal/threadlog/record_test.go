package threadlog

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"io"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/google/go-cmp/cmp"

	"github.com/gyregraph/gyre/checkpoint"
)

// fill sets every field within v, so that a field that the encoder forgets is noticed.
func fill(v reflect.Value) {
	switch v.Interface().(type) {
	case json.RawMessage:
		v.SetBytes([]byte(`{"k":["\u0000",null]}`))
		return
	case ID:
		v.Set(reflect.ValueOf(NewID(time.Now(), 6)))
		return
	case time.Time:
		v.Set(reflect.ValueOf(time.Unix(1e9, 1000).UTC()))
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString("a \"quoted\"\n\x00 世界")
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int, reflect.Int64:
		v.SetInt(7)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fill(v.Index(0))
		fill(v.Index(1))
	case reflect.Map:
		v.Set(reflect.ValueOf(map[string]json.RawMessage{"field": json.RawMessage("null")}))
	case reflect.Struct:
		for _, field := range v.Fields() {
			fill(field)
		}
	}
}

// appendTo appends the record as a row that refers to no other.
func (r *Record) appendTo(b []byte) ([]byte, error) {
	w := newWriter()
	data, _, err := w.Append(b, r)
	return data, err
}

func importRow(line []byte) (checkpoint.Row, error) {
	record, err := parseLine(line)
	if err != nil {
		return checkpoint.Row{}, err
	}
	data, err := record.appendTo(nil)
	return checkpoint.Row{Seq: record.Seq, Data: data}, err
}

func TestEveryFieldRoundTrips(t *testing.T) {
	var record Record
	fill(reflect.ValueOf(&record).Elem())
	c := record.Checkpoint
	c.ID = NewID(time.Now(), record.Seq)
	// A payload is either a value or a reference.
	c.Effects[0].Value, c.Effects[1].Payload = nil, Payload{Value: c.Effects[1].Value}
	c.Next[0].Value, c.Next[1].Payload = nil, Payload{Value: c.Next[1].Value}
	data, err := record.appendTo([]byte("earlier"))
	if err != nil {
		t.Fatal(err)
	}
	row := checkpoint.Row{Seq: record.Seq, Data: bytes.TrimPrefix(data, []byte("earlier"))}
	got, err := decodeRow(row)
	if diff := cmp.Diff(&record, got.Record); err != nil || diff != "" {
		t.Fatal(err, diff)
	}
	line, err := got.export()
	if err != nil {
		t.Fatal(err)
	}
	if imported, err := parseLine(line); err != nil || !cmp.Equal(imported, &record) {
		t.Errorf("%s was imported as %v: %v", line, imported, err)
	}
}

func TestIDHoldsItsRow(t *testing.T) {
	for _, seq := range []int64{1, 1 << 20, 1<<20 - 1, math.MaxUint32} {
		id, parsed := NewID(time.Now(), seq), ID{}
		if err := parsed.UnmarshalText([]byte(id.String())); err != nil || parsed != id || id.Seq() != seq || id.String()[14] != '7' {
			t.Errorf("row %d gives %v", seq, id)
		}
	}
}

// sample is a thread with every kind of effect, a reference, a subgraph and a question.
func sample(t testing.TB) string {
	var ids [4]ID
	for i := range ids {
		ids[i] = NewID(time.Unix(1e9, 0), int64(i+1))
	}
	raw := func(s string) json.RawMessage { return json.RawMessage(s) }
	var export []byte
	for i, record := range []Record{
		{Checkpoint: &Checkpoint{ID: ids[0], Next: []Task{{Node: "a"}}, Base: &Base{Values: map[string]json.RawMessage{"list": raw("[1,2,3]"), "map": raw(`{"a":1}`)}}}},
		{Notes: []Note{{Kind: Done, Path: []string{"0"}, Writes: []Write{{Field: "list", Value: raw("[9]")}}}}, Checkpoint: &Checkpoint{
			ID: ids[1], Parent: ids[0], Next: []Task{{Node: "sub"}}, Effects: []Effect{
				{Field: "list", Op: OpSplice, At: 1, Drop: 1, Payload: Payload{From: "0"}},
				{Field: "map", Op: OpPut, Payload: Payload{Value: raw(`{"b":2}`)}},
				{Field: "map", Op: OpDelete, Payload: Payload{Value: raw(`{"a":0}`)}},
				{Field: "n", Op: OpSet, Payload: Payload{Value: raw("5")}},
			},
		}},
		{Checkpoint: &Checkpoint{Path: []string{"0"}, ID: ids[2], Base: &Base{Inherit: []string{"list"}}, Next: []Task{{Node: "ask"}}}},
		{Notes: []Note{{Kind: Asked, Path: []string{"0", "0"}, Question: &Question{ID: "q", Deadline: time.Unix(2e9, 0).UTC()}}}},
	} {
		record.Seq = int64(i + 1)
		line, err := record.export()
		if err != nil {
			t.Fatal(err)
		}
		export = append(append(export, line...), '\n')
	}
	return string(export) + trailer(4) + "\n"
}

func TestImportAndLoadWithoutAGraph(t *testing.T) {
	export, saver := sample(t), checkpoint.NewMemory()
	var indented bytes.Buffer
	for line := range strings.Lines(export) {
		_ = json.Indent(&indented, []byte(line), "", "  ")
	}
	for id, file := range map[string]string{"clean": export, "bom": "\uFEFF" + export, "crlf": "\r\n" + strings.ReplaceAll(export, "\n", "\r\n\r\n"), "indented": indented.String()} {
		if err := Import(t.Context(), saver, id, strings.NewReader(file)); err != nil {
			t.Fatal(id, err)
		}
		var again strings.Builder
		head, err := Load(t.Context(), saver, id, "")
		if err := errors.Join(err, Export(t.Context(), saver, id, &again)); err != nil || again.String() != export {
			t.Fatal(id, err, again.String())
		}
		shown, _ := json.Marshal([]any{head.Graph.Values(), head.Find("0").Graph.Values(), head.Summary()})
		if want := `[{"list":[1,9,3],"map":{"b":2},"n":5},{"list":[1,9,3]},{"Status":"paused","Due":"2033-05-18T03:33:20Z"}]`; string(shown) != want {
			t.Errorf("%s: got %s", id, shown)
		}
	}
}

func TestBadImportsCreateNothing(t *testing.T) {
	export := sample(t)
	lines := strings.SplitAfter(export, "\n")
	for words, file := range map[string]string{
		"empty":           "\n",
		"entry 4":         export[:len(export)-30],
		"cut off":         lines[0] + lines[1],
		"goes on":         export + export,
		"out of sequence": lines[0] + lines[2],
		"are missing":     lines[1] + trailer(1),
		"checksum":        strings.Replace(export, "[9]", "[8]", 1),
		"reads up to 2":   strings.Replace(export, `"format":2`, `"format":3`, 1),
	} {
		saver := checkpoint.NewMemory()
		err := Import(t.Context(), saver, "t", strings.NewReader(file))
		if threads, _ := saver.List(t.Context(), checkpoint.Query{}); err == nil || !strings.Contains(err.Error(), words) || len(threads) > 0 {
			t.Errorf("want %q, got %v and %v", words, err, threads)
		}
	}
}

func TestAFailedReadIsNoDamage(t *testing.T) {
	export, failure := sample(t), errors.New("the disk is gone")
	for _, read := range []int{0, len(export) / 2, len(export)} {
		err := Import(t.Context(), checkpoint.NewMemory(), "t", io.MultiReader(strings.NewReader(export[:read]), iotest.ErrReader(failure)))
		if !errors.Is(err, failure) || errors.Is(err, checkpoint.ErrDamaged) {
			t.Errorf("after %d bytes: %v", read, err)
		}
	}
}

// FuzzLoad mends the checksums, so that damage reaches the loader.
func FuzzLoad(f *testing.F) {
	f.Add(strings.TrimSuffix(sample(f), trailer(4)+"\n"))
	f.Fuzz(func(t *testing.T, export string) {
		var mended []byte
		for line := range strings.Lines(export) {
			body := []byte(line[:max(0, len(line)-sumLength-1)])
			mended = append(append(mended, body...), sumOf(body)+"\n"...)
		}
		mended = append(mended, trailer(bytes.Count(mended, []byte("\n")))...)
		saver := checkpoint.NewMemory()
		if Import(t.Context(), saver, "t", bytes.NewReader(mended)) != nil {
			return
		}
		for loaded, err := range History(t.Context(), saver, "t", "") {
			if err != nil {
				return
			}
			for field, value := range loaded.Graph.Values() {
				if !json.Valid(value) {
					t.Errorf("field %q is %s", field, value)
				}
			}
		}
		if err := Prune(t.Context(), saver, "t", 1); err != nil {
			t.Error(err)
		}
	})
}

// readAlone reads a row as if it were a thread's only one.
func readAlone(row checkpoint.Row) (*Record, error) {
	e, err := decodeRow(row)
	if err != nil {
		return nil, err
	}
	e, err = (&scanner{saver: rowSlice{row}}).expand(context.Background(), e)
	return e.Record, err
}

// FuzzDecodeRow mends the checksum too. What is read must be written back alike.
func FuzzDecodeRow(f *testing.F) {
	for line := range strings.Lines(strings.TrimSuffix(sample(f), trailer(4)+"\n")) {
		row, err := importRow([]byte(strings.TrimSpace(line)))
		if err != nil {
			f.Fatal(err)
		}
		f.Add(row.Seq, row.Data[:len(row.Data)-crc32.Size])
	}
	large, _ := (&Record{Seq: 1, Notes: []Note{{Value: quoted(strings.Repeat("long ", minBlob))}}}).appendTo(nil)
	f.Add(int64(1), large[:len(large)-crc32.Size])
	f.Fuzz(func(t *testing.T, seq int64, body []byte) {
		data := binary.BigEndian.AppendUint32(slices.Clone(body), crc32.Checksum(body, castagnoli()))
		record, err := readAlone(checkpoint.Row{Seq: seq, Data: data})
		if err != nil {
			if !errors.Is(err, checkpoint.ErrDamaged) {
				t.Fatal(err)
			}
			return
		}
		if data, err = record.appendTo(nil); err != nil {
			return // such as a deadline that JSON reads and will not write
		}
		again, err := readAlone(checkpoint.Row{Seq: seq, Data: data})
		// A question is JSON, which the library spells in its own way.
		if diff := cmp.Diff(record, again, cmpopts.IgnoreFields(Note{}, "Question")); err != nil || diff != "" {
			t.Error(err, diff)
		}
	})
}
