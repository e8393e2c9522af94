package errands

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// eachEvent decodes the events of a stream, or a reply that is plain JSON.
func eachEvent[T any](reply string, visit func(T)) {
	for line := range strings.Lines(reply) {
		var event T
		if json.Unmarshal([]byte(strings.TrimPrefix(line, "data: ")), &event) == nil {
			visit(event)
		}
	}
}

// rpc returns the result of a JSON-RPC call, which is zero after any error.
func rpc[T any](c *client, path, method, params string) (result T) {
	_, reply := c.try("POST "+path, fmt.Sprintf(`{"jsonrpc": "2.0", "id": 1, "method": %q, "params": %s}`, method, params))
	eachEvent(reply, func(event struct{ Result T }) { result = event.Result })
	return result
}

// converse takes steps until one returns the clerk's last reply, and checks that.
func (c *client) converse(step func() (reply string)) error {
	var reply string
	err := c.until("the clerk has replied", func() bool {
		reply = step()
		return reply != ""
	})
	if err == nil && reply != receipt {
		return fmt.Errorf("got %q, want %q", reply, receipt)
	}
	return err
}

// mcp asks how the conversation stands after a call that failed.
func (c *client) mcp() error {
	const say = `, "messages": "Pay."`
	more := say
	return c.converse(func() string {
		result := rpc[struct {
			Content           []struct{ Text string }
			StructuredContent struct {
				Reply     string
				Questions []struct{ ID string }
			}
		}](c, "/mcp", "tools/call", fmt.Sprintf(`{"name": "clerk", "arguments": {"conversation_id": %q%s}}`, c.id, more))
		report := result.StructuredContent
		switch {
		case len(report.Questions) > 0:
			more = fmt.Sprintf(`, "answers": {%q: true}`, report.Questions[0].ID)
		case len(result.Content) > 0 && strings.Contains(result.Content[0].Text, "there is no conversation"):
			more = say
		default:
			more = ""
		}
		return report.Reply
	})
}

// a2a sends its first message again and again, since that is the same task.
func (c *client) a2a() error {
	type task struct {
		ID        string
		Status    struct{ State string }
		Artifacts []struct{ Parts []struct{ Text string } }
	}
	send := func(id, text, taskID string) task {
		const message = `{"message": {"messageId": %q, "role": "ROLE_USER", "contextId": %q, "taskId": %q, "parts": [{"text": %q}]}}`
		return rpc[struct{ Task task }](c, "/a2a/clerk", "SendMessage", fmt.Sprintf(message, id, c.id, taskID, text)).Task
	}
	return c.converse(func() (reply string) {
		t := send("1", "Pay.", "")
		if t.Status.State == "TASK_STATE_INPUT_REQUIRED" {
			t = send("2", "yes", t.ID)
		}
		if t.Status.State != "TASK_STATE_COMPLETED" {
			return ""
		}
		for _, artifact := range t.Artifacts {
			if text := artifact.Parts[0].Text; text != "" {
				reply = text
			}
		}
		return reply
	})
}

// agui sends the very same request after one that failed, which joins its run.
func (c *client) agui() error {
	type event struct {
		Type     string
		Messages json.RawMessage
		Outcome  struct{ Interrupts []struct{ ID string } }
	}
	messages := json.RawMessage(`[{"id": "1", "role": "user", "content": "Pay."}]`)
	resume := ""
	finished := false
	return c.converse(func() string {
		body := fmt.Sprintf(`{"threadId": %q, "runId": "1", "messages": %s, "resume": [%s]}`, c.id, messages, resume)
		status, stream := c.try("POST /ag-ui/clerk", body)
		switch {
		case status == http.StatusConflict && c.failures > 0:
			resume = "" // the server died between taking the answer and storing the request's run
			return ""
		case status != 0 && status != http.StatusOK:
			return stream
		}
		var snapshot, end event
		eachEvent(stream, func(e event) {
			if e.Type == "MESSAGES_SNAPSHOT" {
				snapshot = e
			}
			end = e
		})
		if end.Type != "RUN_FINISHED" {
			return ""
		}
		if asked := end.Outcome.Interrupts; len(asked) > 0 {
			messages = snapshot.Messages
			resume = fmt.Sprintf(`{"interruptId": %q, "status": "resolved", "payload": true}`, asked[0].ID)
			return ""
		}
		if !finished { // as if the end had not arrived
			finished = true
			return ""
		}
		var all []struct{ Content string }
		if json.Unmarshal(snapshot.Messages, &all) != nil || len(all) == 0 {
			return stream
		}
		return all[len(all)-1].Content
	})
}
