package errands

import (
	"encoding/json"
	"fmt"
	"net/http"
)

// inbox sends the till signals and posts, each twice, before, while and after it waits for an answer.
func (c *client) inbox() error {
	thread := "/threads/" + c.id
	accepted := func(path, body string) func() error {
		return func() error {
			return c.until(path+" accepts "+body, func() bool {
				status, _ := c.try("POST "+path, body)
				return status == http.StatusOK || status == http.StatusNoContent
			})
		}
	}
	signal := func(coin string) func() error {
		return accepted(thread+"/signals", fmt.Sprintf(`{"name": "coin", "value": %q, "idempotency_key": %[1]q}`, coin))
	}
	post := func(text string) func() error {
		return accepted(thread+"/posts", fmt.Sprintf(`{"values": {"posts": [%q]}, "idempotency_key": %[1]q}`, text))
	}
	for _, step := range []func() error{
		accepted("/threads", fmt.Sprintf(`{"thread_id": %q, "if_exists": "do_nothing"}`, c.id)),
		signal("one"), c.startTill, c.awaitQuestion, post("a"), signal("one"), signal("two"), post("a"), c.answerTill,
		post("b"), signal("two"), signal("three"), post("c"), post("b"), signal("three"), post("c"), c.checkTill,
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// startTill looks before it asks again, since a second request would make a second run.
func (c *client) startTill() error {
	runs := "/threads/" + c.id + "/runs"
	return c.until("the run is there", func() bool {
		var list []any
		if _, reply := c.try("GET "+runs, ""); json.Unmarshal([]byte(reply), &list) != nil {
			return false
		}
		if len(list) > 0 {
			return true
		}
		status, _ := c.try("POST "+runs, `{"assistant_id": "till", "input": {"log": ["start"]}, "multitask_strategy": "reject"}`)
		return status == http.StatusOK
	})
}

type threadState struct {
	Values tillState
	Next   []string
	Tasks  []struct{ Interrupts []struct{ ID string } }
}

func (c *client) state() (state threadState, ok bool) {
	status, reply := c.try("GET /threads/"+c.id+"/state", "")
	return state, status == http.StatusOK && json.Unmarshal([]byte(reply), &state) == nil
}

// question returns the id of the question that waits, if the server tells of one.
func (c *client) question() (id string, known bool) {
	state, ok := c.state()
	for _, task := range state.Tasks {
		if len(task.Interrupts) > 0 {
			return task.Interrupts[0].ID, true
		}
	}
	return "", ok
}

func (c *client) awaitQuestion() error {
	return c.until("it asks", func() bool {
		id, _ := c.question()
		return id != ""
	})
}

func (c *client) answerTill() error {
	return c.until("it has its answer", func() bool {
		id, known := c.question()
		if id == "" {
			return known // an earlier try was accepted
		}
		status, _ := c.try("POST /threads/"+c.id+"/answers", fmt.Sprintf(`{"interrupt_id": %q, "response": "mine"}`, id))
		return status == http.StatusNoContent
	})
}

func (c *client) checkTill() error {
	var got tillState
	err := c.until("all is used", func() bool {
		state, _ := c.state()
		got = state.Values
		return len(state.Next) == 0 && len(got.Posts) >= 3
	})
	const want = "{[a b c] [start done(mine) done(one) done(two) done(three)]}"
	if err == nil && fmt.Sprint(got) != want {
		return fmt.Errorf("got %v, want %s", got, want)
	}
	return err
}
