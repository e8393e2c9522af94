package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
)

// progress shows a run to a person.
type progress struct {
	replies *console // for what the model says
	log     *console // for all else; it may be the same
	nodes   bool     // whether to show what each node wrote

	speaker speaker
	shown   map[string]bool // the messages whose text went to replies
}

// A speaker is the source of a stretch of tokens. Each starts a new line.
type speaker struct {
	message   string
	reasoning bool
}

func (p *progress) show(event gyre.Event) error {
	switch data := event.Data.(type) {
	case chat.Delta:
		p.token(event.Path, speaker{data.MessageID, false}, data.Text)
	case chat.ReasoningDelta:
		p.token(event.Path, speaker{data.MessageID, true}, data.Text)
	case chat.CallDelta, chat.CitationDelta: // shown whole, later
	case chat.Message:
		if p.endLine(); data.Partial && p.shown[data.ID] {
			p.note(dim, "(this reply was cut off)")
		}
		p.sources(data)
	case gyre.NodeUpdate:
		if p.nodes {
			p.note(cyan, "✓ %s %s", nodePath(event.Path, data), summary(data.Writes))
		}
	case agent.ToolStart:
		p.note(dim, "→ %s %s", data.Call.Name, brief(data.Call.Args))
	case agent.ToolProgress:
		p.note(dim, "… %s %s", data.Call.Name, brief(describe(data.Value)))
	case agent.ToolEnd:
		if data.Err != nil {
			p.note(red, "✗ %s %s", data.Call.Name, brief(data.Err.Error()))
		} else {
			p.note(dim, "← %s %s", data.Call.Name, brief(data.Result.Text()))
		}
	case gyre.Unjoined:
		for _, join := range data.Joins {
			p.note(yellow, "! %s never ran: it still waits for %s", join.To, strings.Join(join.Missing, ", "))
		}
	default:
		p.note(dim, "· %s %s", event.Path, brief(describe(data)))
	}
	return p.replies.err
}

func (p *progress) token(path gyre.Path, now speaker, text string) {
	if now != p.speaker {
		p.endLine()
		p.speaker = now
	}
	// What a model says inside a tool or a task is not said to the person.
	if now.reasoning || slices.ContainsFunc(path, func(hop gyre.Hop) bool { return hop.Kind == gyre.TaskHop }) {
		p.log.write(dim, text)
		return
	}
	if p.shown == nil {
		p.shown = map[string]bool{}
	}
	p.shown[now.message] = true
	p.replies.write(plain, text)
}

func (p *progress) endLine() {
	p.replies.endLine()
	p.log.endLine()
}

func (p *progress) note(s style, format string, args ...any) {
	p.endLine()
	p.log.line(s, "%s", strings.TrimSpace(fmt.Sprintf(format, args...)))
}

// sources lists what a reply cites, each once.
func (p *progress) sources(reply chat.Message) {
	listed := map[string]bool{}
	for _, citation := range reply.Citations() {
		source := strings.TrimSpace(citation.Title + " " + citation.URL)
		if !listed[source] {
			listed[source] = true
			p.note(dim, "Source: %s", source)
		}
	}
}

func nodePath(path gyre.Path, update gyre.NodeUpdate) string {
	if len(path) == 0 {
		return update.Node
	}
	return path.String()
}

// summary only counts messages, which were shown as they came.
func summary(writes gyre.Writes) string {
	var parts []string
	messages := 0
	for _, w := range writes {
		if list, ok := w.Value.(chat.Messages); ok {
			messages += len(list)
		} else {
			parts = append(parts, w.Field+": "+brief(describe(w.Value)))
		}
	}
	if messages > 0 {
		parts = append(parts, fmt.Sprint("messages: ", messages))
	}
	return brief(strings.Join(parts, ", "))
}
