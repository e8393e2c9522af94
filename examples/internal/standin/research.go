package standin

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/tool"
)

type page struct {
	Title   string `json:"title"`
	URL     string `json:"url"`
	Content string `json:"content"`
}

type findings struct {
	Results []page `json:"results"`
}

var pages = []page{
	{"Goroutines", "https://example.com/goroutines", "A goroutine is a function that runs concurrently with others. Its stack starts small and grows as needed."},
	{"Channels", "https://example.com/channels", "A channel carries values from one goroutine to another. A send on an unbuffered channel waits for a receiver."},
	{"Checkpoints", "https://example.com/checkpoints", "A checkpoint is the saved state of a graph after one step. A thread can be continued from any of them."},
	{"Agents", "https://example.com/agents", "An agent is a model that calls tools in a loop. It stops when it has an answer."},
}

var keyword = regexp.MustCompile(`\pL{4,}`)

type query struct {
	Query string `json:"query"`
}

// WebSearch is a tool like Tavily's that knows only a few pages.
var WebSearch = tool.New("web_search", "Searches a few pages on goroutines, channels, checkpoints and agents.",
	func(_ context.Context, q query) (findings, error) {
		found := findings{Results: []page{}}
		for _, p := range pages {
			if slices.ContainsFunc(keyword.FindAllString(q.Query, -1), func(word string) bool {
				return strings.EqualFold(strings.TrimSuffix(word, "s"), strings.TrimSuffix(p.Title, "s"))
			}) {
				found.Results = append(found.Results, p)
			}
		}
		return found, nil
	})

// Searcher passes a question to the tool web_search, and quotes what it finds.
var Searcher = model(search)

func search(t turn) chat.Message {
	results := t.results("web_search")
	if len(results) == 0 {
		return ask("web_search", object{"query": t.question})
	}
	found, ok := decode[findings](results.Last())
	if !ok {
		return say("The search failed: %s.", reason(results.Last()))
	}
	if len(found.Results) == 0 {
		return say("I found nothing on %q.", t.question)
	}
	var lines []string
	for _, p := range found.Results {
		lines = append(lines, fmt.Sprintf("%s (%s)", strings.Join(strings.Fields(p.Content), " "), p.URL))
	}
	return chat.Assistant(strings.Join(lines, "\n"))
}

var (
	laterSentences = regexp.MustCompile(`(?m)\. .* (\(http\S+\))$`)
	source         = regexp.MustCompile(`\(http\S+\)`)
)

// Team plays a lead, a researcher, a summarizer or a reviewer, whichever its
// tools and instructions suggest.
var Team = model(func(t turn) chat.Message {
	said := map[string]string{}
	for _, m := range t.Messages {
		if m.Role == chat.RoleAssistant && len(m.ToolCalls) == 0 {
			said[m.Name] = m.Text()
		}
	}
	switch {
	case t.offers("transfer_to_researcher"):
		for _, worker := range []string{"researcher", "summarizer", "reviewer"} {
			if said[worker] == "" {
				return ask("transfer_to_"+worker, object{})
			}
		}
		return chat.Assistant(said["summarizer"])
	case t.offers("web_search"):
		return search(t)
	case strings.HasPrefix(t.System, "Summarize"):
		return chat.Assistant(laterSentences.ReplaceAllString(said["researcher"], ". $1"))
	}
	cited := source.FindAllString(said["summarizer"], -1)
	if len(cited) == 0 || !slices.Equal(cited, source.FindAllString(said["researcher"], -1)) {
		return say("Not approved: the summary lacks sources.")
	}
	return say("Approved: the summary cites every source that was found.")
})
