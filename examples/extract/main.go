// Extract turns free text into a Go value.
//
//	go run ./examples/extract "I'm Ada Lovelace from Analytical Engines, ada@example.com."
package main

import (
	"context"
	"fmt"
	"net/mail"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/examples/internal/connect"
	"github.com/gyregraph/gyre/examples/internal/demo"
	"github.com/gyregraph/gyre/examples/internal/standin"
)

// Contact is what to extract. The model gets its schema, in which a field with
// omitempty is optional.
type Contact struct {
	Name    string `json:"name,omitempty" jsonschema:"The person's full name."`
	Company string `json:"company,omitempty"`
	Email   string `json:"email,omitempty"`
	Phone   string `json:"phone,omitempty"`
}

// Validate checks what a schema can't. The model is told the error, and tries again.
func (c Contact) Validate() error {
	if c.Email == "" {
		return nil
	}
	_, err := mail.ParseAddress(c.Email)
	return err
}

func main() {
	demo.Main("I'm Ada Lovelace from Analytical Engines. Write to ada@example.com or call +44 20 7946 0958.", run)
}

func run(ctx context.Context, text string) error {
	model, err := connect.Model(standin.Contact)
	if err != nil {
		return err
	}
	contact, err := chat.Extract[Contact](ctx, model, chat.Request{
		System:   "Extract the contact. Leave out what the text does not say.",
		Messages: chat.Messages{chat.User(text)},
	})
	if err != nil {
		return err
	}
	fmt.Printf("name: %q\ncompany: %q\nemail: %q\nphone: %q\n", contact.Name, contact.Company, contact.Email, contact.Phone)
	return nil
}
