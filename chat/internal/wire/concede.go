package wire

import (
	"cmp"
	"errors"
	"net/http"
	"regexp"
	"slices"

	"github.com/gyregraph/gyre/chat"
)

// terms are what a request is fitted to: a profile, less what has been conceded.
type terms struct {
	Profile
	unsigned  bool                                 // no opaque data is sent back
	leavesOut func(b chat.Block, recent bool) bool // recent media came after the model's last reply
}

// A concession is one way to send less to a server that refused a request.
type concession struct {
	blames *regexp.Regexp // the words of a refusal that point to it
	apply  func(t *terms)

	// A setting is given up only if the refusal names it. What comes from the
	// history or a tool is also given up on a guess, since it would end the thread.
	setting bool

	// A lasting concession is made from the start once it has helped. Those that
	// cost the model something are not, since one thread's fault would cost all.
	lasting bool
}

const (
	unsupported = `unsupported|not (be )?(support|allow|permit)|deprecated|unknown|unrecognized|cannot|only`
	aboutMedia  = `image|vision|multimodal|media|modalit|pdf|\bfile|document|audio|video|content.{0,20}(type|string)|message format`
	aboutSchema = `schema|grammar|parameters|properties|function_?declarations|tools[.\[]`
)

// refuses matches a refusal of the member with this name.
func refuses(name string) *regexp.Regexp {
	return words(`(?s)(` + name + `).*(` + unsupported + `)|(` + unsupported + `).*(` + name + `)`)
}

// concessions are in the order in which they are tried, from the cheapest on.
var concessions = []concession{
	{setting: true, lasting: true, blames: words(`stream_options`), apply: func(t *terms) { t.StreamOptions = false }},
	{setting: true, lasting: true, blames: words(`use .?max_completion_tokens`), apply: func(t *terms) { t.MaxCompletionTokens = true }},
	{setting: true, lasting: true, blames: refuses(`encrypted.content`), apply: func(t *terms) { t.EncryptedReasoning = false }},
	{setting: true, lasting: true, blames: words(`tools with reasoning_effort`), apply: func(t *terms) { t.ReasoningWithTools = false }},
	{setting: true, lasting: true, blames: words(`block_binding|thinking-binding`), apply: func(t *terms) { t.BoundThinking = false }},
	{setting: true, lasting: true, blames: longDescription, apply: func(t *terms) { t.MaxDescription = 1024 }},
	{setting: true, lasting: true, blames: tooManyTools, apply: declaring(120)}, // under the usual limit, with room for the server's own
	{setting: true, blames: refuses(`temperature`), apply: func(t *terms) { t.Temperature = false }},
	{setting: true, lasting: true, blames: words(`invalid tool_choice`), apply: func(t *terms) { t.NamedTool = false }},
	{setting: true, blames: refuses(`tool.choice`), apply: func(t *terms) { t.ForcedTools = false }},
	{setting: true, blames: words(`response_?(format|json)|output_config.format|text.format|grammar`), apply: func(t *terms) { t.SchemaMode = false }},
	{setting: true, lasting: true, blames: words(`reasoning_content.*(passed back|missing)`), apply: func(t *terms) { t.ReasoningContent = true }},

	{lasting: true, blames: words(`role|alternat|system message|user query|last message|call.{0,3}id`), apply: func(t *terms) {
		strictTurns(&t.Profile)
		t.ShortCallIDs = true
	}},
	{blames: words(`signature|thinking|reasoning|encrypted`), apply: func(t *terms) { t.unsigned = true }},
	{blames: words(aboutSchema), apply: func(t *terms) {
		t.ToolSchemas = max(t.ToolSchemas, chat.SchemasPlain)
		t.SimpleArgumentNames = true
	}},
	leavingOut(func(b chat.Block, _ bool) bool { return b.Type == chat.BlockFile }),
	leavingOut(func(_ chat.Block, recent bool) bool { return recent }),
	leavingOut(func(_ chat.Block, recent bool) bool { return !recent }),
	leavingOut(func(chat.Block, bool) bool { return true }),
	{blames: tooManyTools, apply: declaring(16)},
	{blames: words(aboutSchema), apply: func(t *terms) { t.ToolSchemas = chat.SchemasInWords }},
	{blames: words(`role|alternat|tool`), apply: func(t *terms) { t.CallsAsText = true }},
}

// declaring lowers the limit on the tools that a request declares.
func declaring(limit int) func(*terms) {
	return func(t *terms) { t.MaxTools = min(cmp.Or(t.MaxTools, limit), limit) }
}

var blamesMedia = words(aboutMedia)

// leavingOut returns a concession that takes the place of any other about media.
func leavingOut(unwanted func(b chat.Block, recent bool) bool) concession {
	return concession{blames: blamesMedia, apply: func(t *terms) { t.leavesOut = unwanted }}
}

// A negotiation finds a form of one request that the server takes.
type negotiation struct {
	terms
	tried   uint64 // a bit for each concession
	latest  int    // the concession that was made last
	refusal error  // the first, which is about what the caller asked for
}

func (c *Client) negotiate() negotiation {
	n := negotiation{terms: terms{Profile: c.profile}, tried: c.memory.lasting.Load()}
	for i := range concessions {
		if n.tried&(1<<i) != 0 {
			concessions[i].apply(&n.terms)
		}
	}
	return n
}

// asRefusal returns err if it says that the server will not take the request as it is.
func asRefusal(err error) *chat.Error {
	failure, ok := errors.AsType[*chat.Error](err)
	if !ok || failure.Kind != nil {
		return nil
	}
	return failure
}

// next returns the concession to try after a refusal, or -1.
func (n *negotiation) next(refusal *chat.Error) int {
	for i, c := range concessions {
		if n.tried&(1<<i) == 0 && c.blames.MatchString(refusal.Message) {
			return i
		}
	}
	// Any other status, such as 404, may as well be about the address or the model.
	aboutContent := []int{http.StatusBadRequest, http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity, http.StatusInternalServerError}
	if !slices.Contains(aboutContent, refusal.Status) {
		return -1
	}
	for i, c := range concessions {
		if n.tried&(1<<i) == 0 && !c.setting {
			return i
		}
	}
	return -1
}

// succeeded remembers what made the server take a request that it had refused.
func (n *negotiation) succeeded(v *Conversation) {
	if n.refusal == nil {
		return
	}
	memory := v.client.memory
	made := concessions[n.latest]
	if made.lasting {
		memory.lasting.Or(1 << n.latest)
	}
	if made.blames == blamesMedia {
		for _, fingerprint := range v.leftOut {
			memory.refused.Add(fingerprint, struct{}{})
		}
	}
}
