package shape

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
)

type order struct {
	ID    int64    `json:"id"`
	Note  string   `json:"note"`
	Small int8     `json:"small,omitempty"`
	Tags  []string `json:"tags,omitempty"`
	Rush  *bool    `json:"rush,omitempty"`
}

var orders = []struct {
	json  string
	want  order
	fault string
}{
	{json: `{"id":7,"note":"n"}`, want: order{ID: 7, Note: "n"}},
	{json: ` {"note":"a\":null\\", "id" : 7, "tags":["id"]}`, want: order{ID: 7, Note: `a":null\`, Tags: []string{"id"}}},
	{json: `{"id":7.0,"note":"7.0"}`, want: order{ID: 7, Note: "7.0"}},
	{json: `{"id":1e3,"note":"","rush":null}`, want: order{ID: 1000}},
	{json: `{"id":9007199254740993,"note":"","small":1.0}`, want: order{ID: 9007199254740993, Small: 1}},
	{json: `{"id": 9007199254740993.0 ,"note":"","small":-0.0}`, want: order{ID: 9007199254740993}},
	{json: `{"id":7.00000000000000000001,"note":""}`, fault: "/id"},
	{json: `{"\u0069d":7,"note":""}`, want: order{ID: 7}},
	{json: `{"note":"id"}`, fault: `missing properties: ["id"]`},
	{json: `{"id":null,"note":""}`, fault: `id: null has type "null"`},
	{json: `{"id":7.5,"note":""}`, fault: `id: 7.5 has type`},
	{json: `{"id":"7","note":""}`, fault: `id: 7 has type "string"`},
	{json: `{"id":7,"note":"","small":300}`, fault: `small: maximum`},
	{json: `{"id":7,"note":"","tags":[null]}`, fault: `tags[]: null`},
	{json: `{"id":7,"note":"","ID":8}`, fault: `"ID"`},
	{json: `{"id":7,"note":"","id":8}`, fault: "duplicate"},
	{json: `{"id":7,"note":"/data/pro`, fault: "not valid JSON"},
	{json: `null`, fault: "object"},
	{json: strings.Repeat("[", 20000), fault: "depth"},
}

func TestDecode(t *testing.T) {
	d, err := For[order]()
	if err != nil || !d.flat {
		t.Fatalf("no shortcut for a flat struct: %v", err)
	}
	for _, c := range orders {
		got, err := d.Decode([]byte(c.json))
		if (err != nil) != (c.fault != "") || err != nil && !strings.Contains(err.Error(), c.fault) || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%.60s gives %+v, %.200v; want %+v, %q", c.json, got, err, c.want, c.fault)
		}
	}
}

func TestNumbersKeepTheirDigits(t *testing.T) {
	d, err := For[struct{ Amounts json.RawMessage }]()
	if err != nil {
		t.Fatal(err)
	}
	const amounts = `[12345678901234567890.5,0.10,1e-999999,"7.0"]`
	if got, err := d.Decode([]byte(`{"Amounts":` + amounts + `}`)); string(got.Amounts) != amounts {
		t.Errorf("got %s, %v", got.Amounts, err)
	}
}

type unit string

func (unit) JSONSchema() *jsonschema.Schema {
	return &jsonschema.Schema{Type: "string", Enum: []any{"C", "F"}}
}

func TestConstraintsOfATypeHold(t *testing.T) {
	d, err := For[struct{ Units []unit }]()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := d.Decode([]byte(`{"Units":["C"]}`)); err != nil {
		t.Error(err)
	}
	if _, err := d.Decode([]byte(`{"Units":["K"]}`)); err == nil {
		t.Error("K passed as C or F")
	}
}

func FuzzShortcutAgreesWithValidator(f *testing.F) {
	for _, c := range orders {
		f.Add([]byte(c.json))
	}
	d, err := For[order]()
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		got, gotErr := d.Decode(data)
		want, wantErr := d.validate(data)
		if (gotErr == nil) != (wantErr == nil) || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v; the validator gives %+v, %v", got, gotErr, want, wantErr)
		}
	})
}
