package vertex_test

import (
	"fmt"
	"log"

	"golang.org/x/oauth2"

	"github.com/gyregraph/gyre/chat/gemini"
	"github.com/gyregraph/gyre/chat/vertex"
)

func Example() {
	// Most programs get this from google.DefaultTokenSource(ctx, vertex.Scope).
	tokens := oauth2.StaticTokenSource(&oauth2.Token{AccessToken: "…"})
	project, err := vertex.New(vertex.Config{Project: "acme", Location: "eu", Credentials: tokens})
	if err != nil {
		log.Fatal(err)
	}
	model, err := gemini.New(project.Gemini(gemini.Config{Model: "gemini-3.8-flash"}))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(model.Describe().Address)
	// Output: aiplatform.eu.rep.googleapis.com:443
}
