package eval

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/codec"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type order struct {
	Item   string   `json:"item"`
	Count  int      `json:"count"`
	Urgent bool     `json:"urgent"`
	Tags   []string `json:"tags"`
}

var orders = must(gyre.NewEntrypoint("orders", func(_ context.Context, o order) (int, error) { return o.Count, nil }))

func TestADatasetReadsTheSameHoweverItWasSaved(t *testing.T) {
	const clean = "id,input,expected,tools,topic\na,\"Tea, hot\",4,\"add, pay\",café\nb,\"two\nlines\",,none,\n"
	const want = `[{"id":"a","input":"Tea, hot","expected":"4","tools":["add","pay"],"metadata":{"topic":"café"}},` +
		`{"id":"b","input":"two\nlines","tools":[]}]`
	utf16 := []byte{0xff, 0xfe}
	for _, r := range clean {
		utf16 = append(utf16, byte(r), byte(r>>8))
	}
	for name, text := range map[string]string{
		"clean":        clean,
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":           strings.ReplaceAll(clean, "\n", "\r"),
		"fenced":       "```csv\n" + clean + "```\n",
		"UTF-16":       string(utf16),
		"semicolons":   "sep=;\nid;input;expected;tools;topic\na;Tea, hot;4;add, pay;café\nb;\"two\nlines\";;none;\n",
		"tabs":         "id\tinput\texpected\ttools\ttopic\na\tTea, hot\t4\tadd pay\tcafé\nb\t\"two\nlines\"\t\tNone\n",
		"untidy": "Cases for March,,\n,,\n,ID, Input ,Expected answer,Tools,topic,,\n,a, \"Tea, hot\",4 ,add;pay,café,,\n,,,\n" +
			",ID,Input,Expected answer,Tools,topic\n,b,\"two\nlines\",,[]",
		"JSON Lines": "# March\n" + `{"id":"a","input":"Tea, hot","expected":"4","tools":["add","pay"],"metadata":{"topic":"café"}}` + "\r\n\r\n" +
			`{"ID":"b","input":"two\nlines","expected":null,"tools":[],}`,
	} {
		cases, err := Read(strings.NewReader(text), orders)
		if got := string(must(codec.Marshal(cases))); err != nil || got != want {
			t.Errorf("%s: %s, %v", name, got, err)
		}
	}
}

func TestColumnsMakeUpATypedInput(t *testing.T) {
	cases := must(Read(strings.NewReader("Item,Count,Urgent,Tags,expected\n007,3,TRUE,gift,3\n"), orders))
	if got := string(cases[0].Input); got != `{"count":3,"item":"007","tags":["gift"],"urgent":true}` {
		t.Error(got)
	}
}

func TestIDsSurviveSorting(t *testing.T) {
	first := must(Read(strings.NewReader("input\ntea\nmilk\ntea\n"), orders))
	second := must(Read(strings.NewReader("input\nmilk\ntea\n"), orders))
	if first[0].ID != second[1].ID || first[1].ID != second[0].ID || first[2].ID != first[0].ID+"-2" {
		t.Error(first, second)
	}
}

func TestBadRowsAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"":                                        "no header",
		"[\n{}\n]":                                "line 1: this is a JSON list",
		"input\na\x00\n":                          "line 2 is not UTF-8 text",
		"input,expected\n":                        "no cases",
		"question,answer\na,b\n":                  `a column "input", or one of the graph's fields: count, item`,
		"input,Input\na,b\n":                      `line 1: two columns are named "Input"`,
		"input,expected\n\"a\nb\",1\na,b,c\n":     "line 4: it has 3 cells",
		"input,expected\na,1\n\"b,2\nc,3\n":       "line 3: extraneous or missing",
		"id,input\nx,a\nx,b\n":                    `line 3: the id "x" is also on line 2`,
		"id,input\nx,\n":                          "line 2: there is no input",
		"item;count\ntea;1,5\n":                   `line 2: column "count": "1,5" is not a plain number`,
		"input\n\"{\"\"item\"\": }\"\n":           "is not valid JSON",
		"input\n\xef\xf0\xe8\xe2\xe5\xf2\n":       "CSV UTF-8", // Windows-1251
		"input\ncafé\ncaf\xe9\n":                  "line 3 is not UTF-8 text",
		"input\r\ntea\r\n\xe8aj\r\n":              "line 3 is not UTF-8 text", // "čaj" in Windows-1250, and "èaj" in Windows-1252
		`{"input":"a"}` + "\n" + `{"input":`:      "line 2: each line must be one whole JSON object",
		`{"input":{"cuont":1}}`:                   "cuont",
		`{"input":"a","tools":7}`:                 "line 1: tools must be a list",
		"id,input\n" + strings.Repeat("x,\n", 25): "and 15 more",
	} {
		if _, err := Read(strings.NewReader(text), orders); !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %q", text, err, want)
		}
	}
}

func TestAHugeDatasetIsRefusedBeforeItsRowsAreRead(t *testing.T) {
	_, err := Read(strings.NewReader("input\n"+strings.Repeat("a\n", maxLines)), orders)
	if !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), "more than 2000000 lines") {
		t.Error(err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add("id;input;expected\na;\"b\";c\n")
	f.Add("item,count,tags\ntea,1,x\n")
	f.Add(`{"input":{"item":"tea"},"tools":"a b","metadata":{"x":1}}`)
	f.Fuzz(func(t *testing.T, text string) {
		cases, err := Read(strings.NewReader(text), orders)
		if err != nil {
			return
		}
		var lines []string
		for _, c := range cases {
			lines = append(lines, string(must(codec.Marshal(c))))
		}
		again, err := Read(strings.NewReader(strings.Join(lines, "\n")), orders)
		if err != nil || len(again) != len(cases) || !sameTask(again[0], cases[0]) {
			t.Errorf("%s came back as %v, %v", lines, again, err)
		}
	})
}
