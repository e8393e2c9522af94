package server_test

import (
	"strings"
	"testing"
)

func TestThreadSearch(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		s := start(t, location, nil)
		create := func(metadata, run string) string {
			thread := "/threads/" + s.ok("POST /threads", `{"metadata": `+metadata+`}`).text("thread_id")
			if run != "" {
				s.ok("POST "+thread+"/runs/wait", run)
			}
			return thread
		}
		a := create(`{"n": "a", "team": {"id": 1, "tags": ["x", "y"]}, "odd\u0000": "a\u0000b", "big": 9007199254740993}`, hello)
		create(`{"n": "b", "team": {"id": 2}, "nothing": null}`, `{"assistant_id": "approval", "input": {"request": "r"}}`)
		create(`{"n": "c", "team": {"id": 1}}`, `{"assistant_id": "slow", "input": {"label": "l", "fail": true}}`)
		d := create(`{"n": "d", "team": 1}`, "")
		s.run(d, endless)
		s.until(d, "values.log", `["begin:x"]`)
		s.ok("PATCH "+a, `{"metadata": {"big": 9007199254740995}}`)

		for query, want := range map[string]string{
			`"metadata": {"team": {"id": 1.0}}`:                              "c a",
			`"metadata": {"team": {"id": 1}, "n": "a"}`:                      "a",
			`"metadata": {"team": {}}, "sort_by": "updated_at"`:              "a c b",
			`"metadata": {"team": {"tags": ["x", "\u0079"]}}`:                "a",
			`"metadata": {"team": {"tags": ["x"]}}`:                          "",
			`"metadata": {"odd\u0000": "a\u0000b"}`:                          "a",
			`"metadata": {"big": 9007199254740993}`:                          "",
			`"metadata": {"big": 9007199254740996}`:                          "",
			`"metadata": {"big": 9007199254740995}`:                          "a",
			`"metadata": {"graph_id": "slow"}`:                               "d c",
			`"values": {"request": "r", "log": ["draft:r"]}`:                 "b",
			`"values": {"request": "l"}`:                                     "",
			`"metadata": {"nothing": null}`:                                  "b",
			`"status": "idle"`:                                               "a",
			`"status": "interrupted"`:                                        "b",
			`"status": "error"`:                                              "c",
			`"status": "busy"`:                                               "d",
			`"sort_by": "status", "sort_order": "asc"`:                       "d c a b",
			`"sort_by": "state_updated_at", "limit": 2, "offset": 1`:         "c b",
			`"ids": ["` + strings.ToUpper(idOf(a)) + `", "` + idOf(d) + `"]`: "d a",
		} {
			if got := s.ok("POST /threads/search", "{"+query+"}").text("*.metadata.n"); got != "["+want+"]" {
				t.Errorf("%s: got %s, want %s", query, got, want)
			}
		}
		s.ok("POST /threads/search", `{"status": "idle", "select": ["status"], "extract": {"last": "values.messages[-1].content", "none": "values.x[3]"}}`).
			is(t, "", `[{"status": "idle", "extracted": {"last": "You said: hi", "none": null}}]`)
		s.ok("POST "+a+"/history", `{"metadata": {"source": "loop"}, "select": ["next"]}`).is(t, "", `[{"next": []}, {"next": ["agent"]}]`)
		s.ok("GET "+d+"/state?select=values.label", "").is(t, "", `{"values": {"label": "x"}}`)

		s.ok("POST /threads/prune", `{"thread_ids": ["`+idOf(a)+`", "`+idOf(d)+`"], "strategy": "keep_latest"}`).is(t, "pruned_count", "1")
		s.ok("GET "+a+"/history", "").is(t, "*.metadata.step", "[1]")
	})
}
