package main

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gyregraph/gyre/examples/internal/calc"
)

// serve is an MCP server on standard input and output, written with the official
// SDK. It stands for any server in any language.
func serve(ctx context.Context) error {
	server := mcp.NewServer(&mcp.Implementation{Name: "calculator", Version: "1.0.0"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "calculator", Description: "Evaluates an arithmetic expression."},
		func(_ context.Context, _ *mcp.CallToolRequest, args calc.Args) (*mcp.CallToolResult, any, error) {
			value, err := calc.Eval(args.Expression)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: value}}}, nil, err
		})
	return server.Run(ctx, &mcp.StdioTransport{})
}
