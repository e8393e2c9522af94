package remote_test

import (
	"fmt"
	"log"
	"os"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/remote"
)

func Example() {
	billing, err := remote.New(remote.Config{URL: "https://agents.example.com", Graph: "billing", Key: os.Getenv("BILLING_KEY")})
	if err != nil {
		log.Fatal(err)
	}
	graph, err := gyre.New[agent.State]().
		AddNode("billing", remote.Node[agent.State](billing)). // or billing.Tool(name, description)
		AddEdge(gyre.Start, "billing").
		AddEdge("billing", gyre.End).
		Compile()
	fmt.Println(graph.Topology().Nodes[1].Name, err)
	// Output: billing <nil>
}
