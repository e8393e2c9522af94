package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/middleware"
	"github.com/gyregraph/gyre/chat/models"
	"github.com/gyregraph/gyre/cli"
	"github.com/gyregraph/gyre/internal/modelname"
	"github.com/gyregraph/gyre/tool/mcp"
)

// An assistant is the agent that the chat command's flags describe.
type assistant struct {
	model, system, mcpFile string
	trusted                bool
	talking                bool // as opposed to completing a command line
	servers                *mcp.Client
	coding                 coding
}

func chatCommand() *cobra.Command {
	a := &assistant{}
	cmd := borrow(cli.Program{Graphs: a.build}, "chat")
	cmd.Short = "Talk to a model, with tools from MCP servers"
	cmd.Long = strings.ReplaceAll(cmd.Long, "graph", "agent") + `

The model's key comes from its provider's usual variable, such as
ANTHROPIC_API_KEY, or from .env. Each call of a tool needs your approval.

` + workspaceHelp
	cmd.Example = `  gyre chat --model anthropic:` + modelname.Anthropic + `
  gyre chat --model ollama:qwen3:8b --mcp mcp.json
  gyre chat --workspace .
  echo "Name three rivers" | GYRE_MODEL=deepseek:` + modelname.DeepSeek + ` gyre chat`
	flags := cmd.Flags()
	flags.StringVarP(&a.model, "model", "m", "", "the model, as `PROVIDER:NAME` (default $GYRE_MODEL)")
	flags.StringVar(&a.system, "system", "", "`INSTRUCTIONS` for the model")
	flags.StringVar(&a.mcpFile, "mcp", "", "start the MCP servers in a JSON `FILE` with \"mcpServers\"")
	flags.BoolVarP(&a.trusted, "yes", "y", false, "run tools without asking")
	a.coding.addFlags(flags)
	flags.Lookup("graph").Hidden, flags.Lookup("set").Hidden = true, true
	flags.Lookup("db").Usage = databaseUsage
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if a.model = cmp.Or(a.model, os.Getenv("GYRE_MODEL")); a.model == "" {
			return errors.New(`name a model with --model or GYRE_MODEL, such as "anthropic:` + modelname.Anthropic + `" or "ollama:qwen3:8b"`)
		}
		return a.coding.checkFlags(flags)
	}
	talk := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		a.talking = true
		defer a.coding.close()
		defer func() {
			if a.servers != nil {
				_ = a.servers.Close() // how a server exits is of no concern by now
			}
		}()
		return talk(cmd, args)
	}
	return cmd
}

func (a *assistant) build(ctx context.Context) ([]gyre.Hostable, error) {
	if !a.talking {
		return nil, nil
	}
	model, err := models.Open(a.model)
	if err != nil {
		return nil, err
	}
	config := agent.Config{Name: "chat", Model: model, System: a.system}
	if a.mcpFile != "" {
		servers, err := mcp.Load(a.mcpFile)
		if err != nil {
			return nil, err
		}
		if a.servers, err = mcp.Connect(ctx, servers...); err != nil {
			return nil, err
		}
		config.Tools = a.servers.Tools()
		config.System = strings.TrimSpace(config.System + "\n\n" + a.servers.Instructions())
	}
	if a.coding.dir != "" {
		return a.coding.build(ctx, config, a.trusted)
	}
	if a.servers != nil {
		config.Tools = nil
		config.MoreTools = a.servers.CurrentTools
	}
	if !a.trusted {
		config.Middleware = []agent.Middleware{middleware.Approve()}
	}
	graph, err := agent.New[agent.State](config)
	return []gyre.Hostable{graph}, err
}
