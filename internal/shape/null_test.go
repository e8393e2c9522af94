package shape

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

type section struct {
	Title    string          `json:"title"`
	Pages    int             `json:"pages,omitempty"`
	Unit     *unit           `json:"unit,omitempty"`
	Sections []section       `json:"sections,omitempty"`
	Next     *section        `json:"next,omitempty"`
	Tags     tree            `json:"tags,omitempty"`
	Extra    *selfish        `json:"extra,omitempty"`
	Raw      json.RawMessage `json:"raw,omitempty"`
}

type tree map[string]tree

type selfish struct{ text string }

func (s *selfish) UnmarshalJSON(data []byte) error {
	s.text = string(data)
	return nil
}

func TestRecursionPointersAndNulls(t *testing.T) {
	d, err := For[section]()
	if err != nil || d.Schema.Type != "object" {
		t.Fatalf("got %+v, %v", d, err)
	}
	for data, want := range map[string]section{
		`{"title":"a","pages":null,"unit":null,"next":null,"tags":null}`: {Title: "a"},
		`{"title":"null","unit":"C","extra":7,"raw":null}`:               {Title: "null", Unit: new(unit("C")), Extra: &selfish{"7"}, Raw: []byte("null")},
		`{"title":"a","sections":[{"title":"b","pages":null}]}`:          {Title: "a", Sections: []section{{Title: "b"}}},
		`{"title":"a","next":{"pages":null,"title":"b"}}`:                {Title: "a", Next: &section{Title: "b"}},
		`{"title":"a","tags":{"x":{"y":{}}}}`:                            {Title: "a", Tags: tree{"x": {"y": {}}}},
	} {
		if got, err := d.Decode([]byte(data)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gives %+v, %v", data, got, err)
		}
	}
	for data, want := range map[string]string{
		`{"title":null}`:                         "title: null",
		`{"title":"a","other":null}`:             `"other"`,
		`{"title":"a","unit":"K"}`:               "unit: K does not equal any of: [C F]",
		`{"title":"a","sections":[{"title":7}]}`: "sections[].title: 7 has type",
		`{"title":"a","next":{"next":{}}}`:       "next.next: missing properties",
		`{"title":"a","pages":null,"pages":1}`:   "duplicate",
		`{"title":"a","pages":null} x`:           "not valid JSON",
	} {
		if _, err := d.Decode([]byte(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives the error %v, want %s", data, err, want)
		}
	}
}

const foreignSchema = `{"type":"object","required":["id"],"properties":{
	"id":{"type":"integer"}, "note":{"type":["string","null"]}, "any":{},
	"sort":{"anyOf":[{"enum":["up"]},{"type":"integer"}]}, "page":{"$ref":"#/definitions/page"}
},"definitions":{"page":{"properties":{"size":{"type":"integer"}}}}}`

func TestObjectDropsOnlyTheNullsThatTheSchemaRefuses(t *testing.T) {
	got, err := Object([]byte(foreignSchema))([]byte(`{"sort":null,"id":null,"note":null,"any":null,"page":{"size":null,"n":12345678901234567890.10}}`))
	if want := `{"id":null,"note":null,"any":null,"page":{"n":12345678901234567890.10}}`; string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func FuzzObjectStaysValid(f *testing.F) {
	f.Add([]byte(`{"sort":null,"page":{"size":null},"any":[null,{}]}`))
	decode := Object([]byte(foreignSchema))
	f.Fuzz(func(t *testing.T, data []byte) {
		if got, err := decode(data); err == nil && !json.Valid(got) {
			t.Errorf("%s became %s", data, got)
		}
	})
}
