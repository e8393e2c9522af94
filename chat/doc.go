// Package chat holds conversations with language models: messages, the one
// interface that every provider implements, and [Generate] and [Extract],
// which call it.
//
// The adapters are in the packages openai, anthropic and gemini, so that a
// program links only the SDKs it uses. Package chattest has scripted models.
package chat
