package inspect

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/threadlog"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/runs"
)

// Words have no index, which would slow every run down and hold what users wrote in the
// clear. So one search looks at a bounded number of threads, and says where to go on.
const (
	findReach = 1000
	findBatch = 100
	maxWords  = 64
)

// maxOpening is how many characters of a thread's first input stand for it.
const maxOpening = 200

// A Found is a thread that a search for words came upon.
type Found struct {
	*runs.Thread
	// Opening is the start of its first input, unless its metadata has a title.
	Opening string
}

// A Query asks for the threads that match a filter and have all the words of a text.
type Query struct {
	Filter runs.ThreadFilter
	Text   string
	Page   ledger.Page
}

// Find returns a page of the threads, last updated first, that have all the words of a
// text in their id, metadata or first input. The page's offset counts the threads looked at,
// and so does next, which is 0 if there are no more.
func (in *Inspector) Find(ctx context.Context, c *runs.Client, q Query) (found []Found, next int, err error) {
	page := q.Page
	words := strings.Fields(strings.ToLower(q.Text))
	if len(words) > maxWords {
		return nil, 0, fault.Invalid("query", "has more than %d words", maxWords)
	}
	private := map[string][]string{} // by graph
	for next = page.Offset; next < page.Offset+findReach; {
		threads, err := c.Threads(ctx, q.Filter, ledger.ThreadOrder{By: ledger.ByUpdated}, ledger.Page{Limit: findBatch, Offset: next})
		if err != nil {
			return nil, 0, err
		}
		for _, t := range threads {
			if len(found) == page.Limit {
				return found, next, nil
			}
			next++
			known := t.ID + " " + strings.ToLower(textOfMetadata(t))
			titled := t.Metadata.Text("title") != ""
			if titled && hasWords(known, words) {
				found = append(found, Found{Thread: t})
				continue
			}
			opening := in.opening(ctx, t, private)
			if hasWords(known+" "+strings.ToLower(opening), words) {
				found = append(found, Found{t, fmt.Sprintf("%.*s", maxOpening, opening)})
			}
		}
		if len(threads) < findBatch {
			return found, 0, ctx.Err()
		}
	}
	return found, next, ctx.Err()
}

func hasWords(text string, words []string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

func textOfMetadata(t *runs.Thread) string {
	var texts []string
	for _, value := range t.Metadata {
		texts = appendTexts(texts, gjson.ParseBytes(value))
	}
	return strings.Join(texts, " ")
}

// opening returns a thread's first input as text. One that can't be read has none, so
// that it hides neither the other threads nor itself.
func (in *Inspector) opening(ctx context.Context, t *runs.Thread, private map[string][]string) string {
	graph := in.Catalog.Graph(t.Graph)
	if graph == nil {
		return ""
	}
	if _, known := private[t.Graph]; !known {
		private[t.Graph] = graph.Topology().Private
	}
	writes, _ := threadlog.Opening(ctx, in.Saver, t.ID)
	var parts []string
	for _, w := range publicWrites(writes, private[t.Graph]) {
		if w.Field == "messages" {
			parts = slices.Insert(parts, 0, textOfMessages(w.Value))
		} else if texts := appendTexts(nil, gjson.ParseBytes(w.Value)); len(texts) > 0 {
			parts = append(parts, w.Field+": "+strings.Join(texts, " "))
		}
	}
	return strings.Join(parts, ", ")
}

// textOfMessages leaves out ids and attachments.
func textOfMessages(messages json.RawMessage) string {
	var texts []string
	for _, message := range gjson.ParseBytes(messages).Array() {
		switch content := message.Get("content"); {
		case content.IsArray():
			texts = appendTexts(texts, content.Get("#.text"))
		case content.Exists():
			texts = appendTexts(texts, content)
		default:
			texts = appendTexts(texts, message)
		}
	}
	return strings.Join(texts, " ")
}

// appendTexts appends the strings and numbers in a value.
func appendTexts(texts []string, value gjson.Result) []string {
	switch {
	case value.Type == gjson.JSON:
		for _, member := range value.ForEach {
			texts = appendTexts(texts, member)
		}
	case value.Type == gjson.Number, value.Str != "":
		texts = append(texts, value.String())
	}
	return texts
}
