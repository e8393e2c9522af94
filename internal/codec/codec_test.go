package codec

import (
	"encoding/json"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"
)

type (
	User  struct{ ID int }
	Order struct{ ID int }
	// stamped encodes all of itself.
	stamped struct {
		time.Time
		Note string
	}
)

func (s stamped) MarshalJSON() ([]byte, error) { return json.Marshal([]any{s.Time, s.Note}) }

func TestStorable(t *testing.T) {
	for words, value := range map[string]any{
		"": []stamped{},
		`two fields with the JSON name "ID"`: struct {
			User
			Order
		}{},
		"drop its other fields": struct {
			time.Time
			Note string
		}{},
	} {
		if err := Storable(reflect.TypeOf(value)); (err == nil) != (words == "") || err != nil && !strings.Contains(err.Error(), words) {
			t.Errorf("%T: got %v, want %q", value, err, words)
		}
	}
}

func TestJSONIsAsUnderEncodingJSONAndFitsItsSchema(t *testing.T) {
	type tagged struct {
		User   `json:"user"`
		*Order     // nil
		Count  int `json:"count,string"`
		Exact  json.Number
		Wait   time.Duration
		Bytes  []byte
		Addr   netip.Addr
		ByInt  map[int]string
		Empty  []int `json:",omitempty"`
	}
	value := tagged{Count: 3, Exact: "12345678901234567890.5", Wait: time.Second, Bytes: []byte{1}, Addr: netip.IPv6Loopback(), ByInt: map[int]string{2: "b"}}
	data, stored, err := RoundTrip(value)
	if want, _ := json.Marshal(value); err != nil || string(data) != string(want) || !reflect.DeepEqual(stored, value) {
		t.Fatalf("got %s, %+v, %v; want %s", data, stored, err, want)
	}
	schema, err := Schema(reflect.TypeOf(value))
	if err != nil {
		t.Fatal(err)
	}
	resolved, err := schema.Resolve(nil)
	var plain any
	if err != nil || json.Unmarshal(data, &plain) != nil || resolved.Validate(plain) != nil || resolved.Validate(map[string]any{}) == nil {
		t.Errorf("the schema does not describe %s: %v, %v", data, err, resolved.Validate(plain))
	}
}
