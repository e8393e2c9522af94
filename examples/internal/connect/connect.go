// Package connect picks the examples' model and search engine by the keys in
// the environment. Only the examples fall back to stand-ins, never the library.
package connect

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/models"
	"github.com/gyregraph/gyre/examples/internal/standin"
	"github.com/gyregraph/gyre/internal/modelname"
	"github.com/gyregraph/gyre/tool"
	"github.com/gyregraph/gyre/tool/tavily"
)

// Model returns DeepSeek if it has a key, else OpenAI or a compatible server,
// else standIn. It says which on standard error.
func Model(standIn chat.Model) (chat.Model, error) {
	var name string // the adapter reads the key and the base URL itself
	switch {
	case env("DEEPSEEK_API_KEY") != "":
		name = "deepseek:" + cmp.Or(env("DEEPSEEK_MODEL"), modelname.DeepSeek)
	case env("OPENAI_API_KEY") != "" || env("OPENAI_BASE_URL") != "":
		name = "openai:" + cmp.Or(env("OPENAI_MODEL"), modelname.OpenAI)
	default:
		standin.Announce("a model", "DEEPSEEK_API_KEY or OPENAI_API_KEY")
		return standIn, nil
	}
	model, err := models.Open(name)
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(os.Stderr, "Using the model %s.\n", chat.Describe(model).Model)
	return model, nil
}

// Search returns the tool web_search: Tavily's if it has a key, else one that
// searches a few built-in pages.
func Search(config tavily.Config) (*tool.Tool, error) {
	if env("TAVILY_API_KEY") == "" {
		standin.Announce("web search", "TAVILY_API_KEY")
		return standin.WebSearch, nil
	}
	config.BaseURL = env("TAVILY_BASE_URL")
	return tavily.New(config)
}

func env(name string) string { return strings.TrimSpace(os.Getenv(name)) }
