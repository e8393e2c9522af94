package azure_test

import (
	"fmt"
	"log"

	"github.com/gyregraph/gyre/chat/azure"
	"github.com/gyregraph/gyre/chat/openai"
)

// In place of a key, Config takes a Credential from the module azidentity.
func Example() {
	resource, err := azure.New(azure.Config{Endpoint: "https://acme.openai.azure.com", APIKey: "…"})
	if err != nil {
		log.Fatal(err)
	}
	model, err := openai.NewResponses(resource.OpenAI(openai.Config{Model: "my-deployment"}))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(model.Describe().Address)
	// Output: acme.openai.azure.com:443
}
