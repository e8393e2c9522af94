package chat_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/codec"
)

// spellings pairs ways of writing messages with how they are written back,
// where that differs.
var spellings = []struct{ in, out string }{
	{`[{"type":"human","id":"1","content":"a <b> & c"}]`, ``},
	{`[{"type":"human","content":[{"type":"text","text":"two"}]}]`, ``},
	{`[{"type":"human","content":[]}]`, ``},
	{`[{"type":"human","content":[{"type":"image_url","image_url":{"url":"u"}},{"type":"x","text":7}],"mood":{"n":1e400}}]`, ``},
	{`[{"type":"tool","content":"5","name":"add","tool_call_id":"c","status":"error"}]`, ``},
	{`[{"type":"ai","content":"","tool_calls":[{"type":"tool_call","id":"a","name":"f","args":{"n":12345678901234567890},"x":1},` +
		`{"type":"tool_call","id":"c","name":"f","args":{}}],` +
		`"invalid_tool_calls":[{"type":"invalid_tool_call","id":"b","name":"f","args":"{\"p\": \"/da","index":1}],"partial":true}]`, ``},
	{`[{"type":"ai","content":[{"type":"reasoning","reasoning":"hm","opaque":"sig"}],` +
		`"response_metadata":{"provider":"p","finish_reason":"stop","tier":1},` +
		`"usage_metadata":{"input_tokens":3,"output_tokens":4,"total_tokens":7,"input_token_details":{"cache_read":2}}}]`, ``},
	{`"hi"`, `[{"type":"human","content":"hi"}]`},
	{`{"role":"user","content":"hi"}`, `[{"type":"human","content":"hi"}]`},
	{`["hi",["assistant","ho"]]`, `[{"type":"human","content":"hi"},{"type":"ai","content":"ho"}]`},
	{`[{"role":"developer","content":["a"],"id":null}]`, `[{"type":"system","content":[{"type":"text","text":"a"}]}]`},
	{`[{"type":"remove","id":"7"}]`, `[{"type":"remove","id":"7","content":""}]`},
	{`[{"role":"tool","tool_call_id":"c","content":"5"}]`, `[{"type":"tool","content":"5","tool_call_id":"c","status":"success"}]`},
	{`[{"role":"assistant","content":null,"tool_calls":[{"id":"c","type":"function","function":{"name":"f","arguments":"{\"a\": 1}"}}]}]`,
		`[{"type":"ai","content":"","tool_calls":[{"type":"tool_call","id":"c","name":"f","args":{"a":1}}]}]`},
	{`[{"lc":1,"type":"constructor","id":["langchain_core","messages","HumanMessage"],"kwargs":{"content":"hi","id":"1"}}]`,
		`[{"type":"human","id":"1","content":"hi"}]`},
}

func TestMessageJSON(t *testing.T) {
	for _, c := range spellings {
		var ms, std chat.Messages
		if err := codec.UnmarshalStrict([]byte(c.in), &ms); err != nil {
			t.Errorf("%s: %v", c.in, err)
			continue
		}
		want := c.out
		if want == "" {
			want = c.in
		}
		if got, err := codec.Marshal(ms); string(got) != want {
			t.Errorf("got  %s (%v)\nwant %s", got, err, want)
		}
		data, err := json.Marshal(ms)
		if err != nil || json.Unmarshal(data, &std) != nil || len(std) != len(ms) || std.Last().Text() != ms.Last().Text() {
			t.Errorf("encoding/json made %s (%v) of %s", data, err, c.in)
		}
	}
}

func TestBadMessagesNameTheirFault(t *testing.T) {
	for in, want := range map[string]string{
		`[{"content":"hi"}]`:                         `needs a "role"`,
		`[{"role":"usr","content":"hi"}]`:            `unknown role "usr"`,
		`[{"type":"person"}]`:                        `unknown type "person"`,
		`[{"role":"user","content":7}]`:              `content`,
		`[{"role":"user","content":[{"text":"a"}]}]`: `"type"`,
		`[{"role":"user","id":["a"]}]`:               `"id"`,
		`[["user"]]`:                                 `role and its content`,
		`[null]`:                                     `expected an object`,
		`7`:                                          `expected an object`,
	} {
		if err := codec.Unmarshal([]byte(in), new(chat.Messages)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", in, err, want)
		}
	}
	for _, m := range []chat.Message{{Plain: "no role"}, chat.User("\xff"), {Role: chat.RoleUser, Extra: []byte(`[]`)}} {
		if data, err := codec.Marshal(m); err == nil {
			t.Errorf("wrote %s", data)
		}
	}
}

func FuzzMessageJSON(f *testing.F) {
	for _, c := range spellings {
		f.Add([]byte(c.in))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var read chat.Messages
		if codec.Unmarshal(data, &read) != nil {
			return
		}
		stored := roundTrip(t, read)
		if again := roundTrip(t, stored); !reflect.DeepEqual(stored, again) {
			t.Fatalf("a stored conversation changed from\n%#v\nto\n%#v", stored, again)
		}
		for i, m := range read {
			if m.Text() != stored[i].Text() || len(m.ToolCalls) != len(stored[i].ToolCalls) {
				t.Fatalf("%#v was stored as %#v", m, stored[i])
			}
		}
	})
}

func roundTrip[T any](t testing.TB, v T) (out T) {
	t.Helper()
	data, err := codec.Marshal(v)
	if err == nil {
		err = codec.Unmarshal(data, &out)
	}
	if err != nil {
		t.Fatalf("%#v: %v", v, err)
	}
	return out
}

func BenchmarkMessageJSON(b *testing.B) {
	m := chat.User(strings.Repeat("word ", 205))
	m.ID = "0b9f6c1e-55a1-4f0e-8a57-1c1f3d0c2b7a"
	b.ReportAllocs()
	for b.Loop() {
		roundTrip(b, m)
	}
}
