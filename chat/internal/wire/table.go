package wire

import (
	"maps"
	"net/http"
	"regexp"
	"slices"

	"github.com/gyregraph/gyre/chat"
)

// An API is one of the protocols that the adapters speak.
type API string

// The APIs.
const (
	Completions API = "completions"
	Responses   API = "responses"
	Messages    API = "messages"
	Gemini      API = "gemini"
)

// A row of the table applies to the models that match all that it names.
type row struct {
	api    API
	server string // a pattern for the provider's name, a space, and the host and port
	model  string // a pattern for the model's name
	apply  func(p *Profile)
}

const pdf = "application/pdf"

// table says how providers and models differ from [usual]. Later rows win.
// A model that no row names is taken to be recent.
var table = []row{
	{api: Responses, apply: func(p *Profile) {
		p.FileURLs = true
		p.MediaInResults = true
		p.HidesCutOff = true // as llama.cpp does
	}},

	{server: `^openai `, apply: func(p *Profile) {
		p.LateSystem = true
		p.HidesCutOff = false
		p.Alternate = false
		p.MaxCompletionTokens = true
		p.SchemaMode = true
		p.SchemaModeWithTools = true
		p.MaxImageBytes = 20 << 20
		p.MaxImages = 500
	}},
	{api: Completions, server: `^(openai|groq|deepseek) `, apply: func(p *Profile) { p.MaxTools = 128 }},
	{server: `^openai `, model: `^gpt-(3|4$|4-)`, apply: func(p *Profile) { p.SchemaMode = false }},
	{model: `^(ft:)?(gpt-[34]|chatgpt-)`, apply: func(p *Profile) { p.EncryptedReasoning = false }},
	{api: Completions, model: `^gpt-(5\.6|6-sol)`, apply: func(p *Profile) { p.ReasoningWithTools = false }},

	{api: Messages, apply: func(p *Profile) {
		p.FileURLs = true
		p.MediaInResults = true
		p.MaxImageBytes = 5 << 20
		p.MaxImageSide = 2000 // 8,000 holds only for a request with up to 20 images
		p.MaxImages = 100
		p.SimpleArgumentNames = true
		p.SchemaModeWithTools = true
		p.UserLast = true
	}},
	{api: Messages, model: `claude`, apply: func(p *Profile) { p.SchemaMode = true }},
	{api: Messages, model: `claude-(3|\w+-4(-[01])?([-@]\d{8}|-v\d|$))`, apply: func(p *Profile) { p.SchemaMode = false }},
	{model: `claude-(3|\w+-4)`, apply: func(p *Profile) { p.BoundThinking = false }},
	{model: `claude-(3|\w+-4(-[015])?([-@]\d{8}|$))`, apply: func(p *Profile) { p.AdaptiveThinking = false }},
	{model: `claude-\w+-(4-[7-9]|[5-9])`, apply: func(p *Profile) { p.ThinkingBudget = false }},

	{api: Gemini, apply: func(p *Profile) {
		p.Media = append(p.Media, "image/heic", "image/heif", "audio/*", "video/*")
		p.FileURLs = true
		p.SchemaMode = true
		p.SchemaModeWithTools = true
		p.UserLast = true
		p.SignedCalls = true
		p.ShowsOwnCalls = true
		p.MaxTools = 512
		p.EmbedTokens = 2048
	}},
	{api: Completions, model: `^(models/)?gemini-`, apply: func(p *Profile) {
		p.ToolSchemas = chat.SchemasPlain
		p.SignedCalls = true
	}},
	{server: `^generativelanguage\.googleapis\.com `, apply: func(p *Profile) {
		p.ToolSchemas = chat.SchemasPlain
		p.ReasoningApart = true
	}},
	{model: `gemini-[12]\b`, apply: func(p *Profile) {
		p.SchemaModeWithTools = false
		p.SignedCalls = false
		p.ShowsOwnCalls = false
	}},

	{server: `^deepseek `, apply: func(p *Profile) { p.ReasoningContent = true }},
	{server: `^mistral `, apply: func(p *Profile) {
		p.SchemaMode = true
		p.StreamOptions = false // it sends usage unasked, and refuses members that it doesn't know
		strictTurns(p)
		p.ShortCallIDs = true
	}},
	{model: `(?i)(mi[sx]|mini|code|dev|magi|pix)s?tral`, apply: func(p *Profile) {
		strictTurns(p)
		p.ShortCallIDs = true
	}},
	{model: `(?i)gemma`, apply: strictTurns},
	{server: `^xai `, apply: func(p *Profile) {
		p.SchemaMode = true
		p.ReasoningApart = true
		p.MaxTools = 200
	}},
	{server: `dashscope`, apply: func(p *Profile) { p.EmbedBatch = 10 }},
	{model: `^text-embedding-v\d`, apply: func(p *Profile) { p.EmbedBatch = 10 }},
	{api: Completions, server: `^llamacpp `, apply: func(p *Profile) { p.SchemaMode = true }},
	{server: `^llamacpp `, apply: func(p *Profile) {
		p.Media = without(p.Media, pdf)
		p.NamedTool = false // it ignores the name
		p.UserLast = true   // it would carry on the model's last message
	}},
	{server: `^ollama |:11434$`, apply: func(p *Profile) {
		p.Media = without(p.Media, pdf, "image/gif")
		p.ImageURLs = false
		p.ToolSchemas = chat.SchemasPlain
		p.SchemaMode = true
		p.ForcedTools = false // it ignores the choice
		p.Truncates = true
		p.EmbedTokens = 512
	}},
}

// ClaudeOnCloud is the row for Claude on Bedrock and Vertex, which no address gives away.
func ClaudeOnCloud(p *chat.Profile) {
	p.OnCloud = true
	p.ImageURLs = false
	p.FileURLs = false
}

// GeminiOnVertex is the row for Gemini there.
func GeminiOnVertex(p *chat.Profile) { p.OnCloud = true }

func strictTurns(p *Profile) {
	p.LateSystem = false
	p.Alternate = true
	p.UserLast = true
	p.ReplyAfterResults = true
}

func without(list []string, unwanted ...string) []string {
	return slices.DeleteFunc(list, func(s string) bool { return slices.Contains(unwanted, s) })
}

// usual is the profile of a server that nothing is known about.
func usual() Profile {
	return Profile{
		Profile: chat.Profile{
			Media:       []string{"image/png", "image/jpeg", "image/gif", "image/webp", pdf},
			ImageURLs:   true,
			Alternate:   true,
			Temperature: true,
			ForcedTools: true,
			NamedTool:   true,
			Endings:     maps.Clone(endings),
			Errors:      slices.Clone(errorRules),
			EmbedBatch:  96,
		},
		StreamOptions:      true,
		ReasoningWithTools: true,
		EncryptedReasoning: true,
		ThinkingBudget:     true,
		AdaptiveThinking:   true,
		BoundThinking:      true,
	}
}

// lookUp returns the profile of a model.
func lookUp(api API, info chat.Info) Profile {
	matches := func(pattern, text string) bool { return regexp.MustCompile(pattern).MatchString(text) }
	profile := usual()
	for _, r := range table {
		if (r.api == "" || r.api == api) && matches(r.server, info.Provider+" "+info.Address) && matches(r.model, info.Model) {
			r.apply(&profile)
		}
	}
	return profile
}

// endings has the reasons for stopping of all the APIs, since gateways pass one
// provider's on through another's API.
var endings = map[string]error{
	"stop": nil, "end_turn": nil, "completed": nil, "complete": nil, "finished": nil, "normal": nil,
	"eos": nil, "eos_token": nil, "end": nil, "stop_sequence": nil,
	"tool_calls": nil, "tool_call": nil, "tool_use": nil, "function_call": nil,

	"length": chat.ErrCutOff, "model_length": chat.ErrCutOff, "incomplete": chat.ErrCutOff,
	"max_tokens": chat.ErrCutOff, "max_output_tokens": chat.ErrCutOff,

	"model_context_window_exceeded": chat.ErrContextLength, "context_length_exceeded": chat.ErrContextLength,

	"refusal": chat.ErrRefusal, "content_filter": chat.ErrRefusal, "content_filtered": chat.ErrRefusal,
	"sensitive": chat.ErrRefusal, "guardrail_intervened": chat.ErrRefusal, "safety": chat.ErrRefusal,
	"recitation": chat.ErrRefusal, "language": chat.ErrRefusal, "blocklist": chat.ErrRefusal,
	"prohibited_content": chat.ErrRefusal, "spii": chat.ErrRefusal, "model_armor": chat.ErrRefusal,
	"image_safety": chat.ErrRefusal, "image_prohibited_content": chat.ErrRefusal, "image_recitation": chat.ErrRefusal,
	"escalation": chat.ErrRefusal, "pup_limited_disabled": chat.ErrRefusal,

	"insufficient_system_resource": chat.ErrUnavailable, "network_error": chat.ErrUnavailable,
	"timeout": chat.ErrUnavailable,

	"malformed_function_call": errMalformed, "unexpected_tool_call": errMalformed, "malformed_response": errMalformed,
}

func words(pattern string) *regexp.Regexp { return regexp.MustCompile("(?i)" + pattern) }

var (
	longDescription = words(`description.{0,40}(too long|maximum length)`)
	tooManyTools    = words(`\btools'? ?:.{0,20}(too long|maximum number)|too many (tools|functions)|number of (tools|functions)|` +
		`tools limit|(at most|max\w*( of)?|more than) \d+ (tools|function)`)
)

// errorRules go by words before statuses, since a gateway often keeps only the words.
var errorRules = []chat.ErrorRule{
	{Kind: chat.ErrKey, Status: http.StatusUnauthorized},
	{Kind: chat.ErrKey, Words: words(`authentication_error|invalid_api_key|API_KEY_INVALID|API key (not valid|expired)`)},
	{Kind: chat.ErrKey, Words: words(`security token .* (invalid|expired)|signature we calculated`)},

	// DashScope gives its limit of tokens a minute the code that OpenAI gives an empty account.
	{Kind: chat.ErrRateLimit, Words: words(`Throttling|Allocated quota exceeded|#token-limit`)},
	{Kind: chat.ErrQuota, Status: http.StatusPaymentRequired},
	{Kind: chat.ErrQuota, Words: words(`insufficient[_ ](quota|balance|credits)|credit balance|credits (are|is) depleted|Arrearage`)},
	{Kind: chat.ErrQuota, Words: words(`billing_(error|hard_limit)|spend(ing)?[ _](cap|limit)|API usage limits`)},

	// A shorter history would not help with these.
	{Words: longDescription},
	{Words: tooManyTools},

	{Kind: chat.ErrContextLength, Status: http.StatusRequestEntityTooLarge},
	{Kind: chat.ErrContextLength, Words: words(`request too large for .* per min`)}, // no wait would help
	{Kind: chat.ErrRateLimit, Status: http.StatusTooManyRequests},
	{Kind: chat.ErrRateLimit, Words: words(`rate_limit|RESOURCE_EXHAUSTED`)},
	{Kind: chat.ErrContextLength, Words: words(`context[ _](length|window|size|limit)|request_too_large|reduce the length`)},
	{Kind: chat.ErrContextLength, Words: words(`(prompt|input) (is )?too long|maximum (number of tokens|prompt length)`)},
	{Kind: chat.ErrContextLength, Words: words(`range of input length|exceeds? (the )?max(imum)? (input |model )?length|maximum model length`)},
	{Kind: chat.ErrContextLength, Words: words(`exceeded model token limit|too many (input )?tokens|too large to process|string_above_max_length`)},
	{Kind: chat.ErrContextLength, Words: words(`payload size exceeds|must have less than \d+ tokens|max_new_tokens.? must be <=`)},

	{Kind: chat.ErrKey, Status: http.StatusForbidden, Words: words(`api[ _-]?key`)}, // others are about a region or a firewall
	{Kind: chat.ErrRefusal, Words: words(`(input|prompt) was flagged|content management policy`)},
	{Kind: chat.ErrRefusal, Status: http.StatusBadRequest, Words: words(`content[ _](filter|policy|moderation)`)},
	{Kind: chat.ErrRefusal, Words: words(`data_?inspection_?failed|content exists risk|considered high risk|(sensitive|inappropriate) content`)},

	// Local servers report a request that they can't take as a fault of their own.
	{Status: http.StatusInternalServerError, Words: words(`jinja|template|not supported|unsupported|image|schema|grammar`)},

	{Kind: chat.ErrUnavailable, Words: words(`tool_use_failed`)}, // Groq's model wrote a malformed call, and may do better
	{Kind: chat.ErrUnavailable, Status: http.StatusRequestTimeout},
	{Kind: chat.ErrUnavailable, Status: http.StatusConflict},
	{Kind: chat.ErrUnavailable, Status: http.StatusOK, Words: words(`overloaded|server_error|api_error|timeout|UNAVAILABLE|INTERNAL|modelStreamError`)},
}
