// Package modelname names the models that Gyre's examples, messages and docs
// suggest. Providers retire models, so they are named here alone, and a test
// holds the docs to these.
package modelname

// The model to start with, for each provider.
const (
	Anthropic = "claude-sonnet-5-5"
	DeepSeek  = "deepseek-flash"
	Gemini    = "gemini-3.8-flash"
	OpenAI    = "gpt-6.1-terra"
)
