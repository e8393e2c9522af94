// Package chat holds conversations with language models: messages, the one
// interface that every provider implements, and [Generate] and [Extract],
// which call it.
//
// The adapters are in the packages openai, anthropic and gemini, and the
// packages azure, bedrock and vertex sign them in to the clouds. Package
// chattest has scripted models.
package chat
