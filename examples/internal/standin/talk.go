package standin

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/examples/internal/calc"
	"github.com/gyregraph/gyre/examples/internal/sums"
)

var (
	introduction = regexp.MustCompile(`(?i:my name is|my name['’]s|call me) (` + name + `|\pL+)|(?i:\bI am|\bI['’]m|this is) (` + name + `)|我叫(\pL+)`)
	nameQuestion = regexp.MustCompile(`(?i)my name|who (?:am I|I am)|remember me|我叫什么`)
	asksName     = regexp.MustCompile(`(?i)what my name is|我叫什么`)
	asksValue    = regexp.MustCompile(`(?i)^(?:what is|what['’]s|how much|calculate|compute)`)
)

// Chat makes small talk, and looks through the conversation for the person's name.
var Chat = model(func(t turn) chat.Message {
	if name := nameIn(t.question); name != "" {
		return say("Nice to meet you, %s.", name)
	}
	if nameQuestion.MatchString(t.question) {
		for _, m := range slices.Backward(t.Messages) {
			if name := nameIn(m.Text()); name != "" && m.Role == chat.RoleUser {
				return say("Your name is %s.", name)
			}
		}
		return say("You haven't told me your name.")
	}
	if found := sums.Read(t.question); len(found) == 1 && asksValue.MatchString(t.question) {
		if value, err := calc.Eval(found[0]); err == nil {
			return say("%s = %s", found[0], value)
		}
	}
	return say("You said %q. A real model would have more to say to that.", t.question)
})

func nameIn(text string) string {
	match := introduction.FindStringSubmatch(text)
	if match == nil || asksName.MatchString(text) {
		return ""
	}
	return strings.Join(match[1:], "")
}

// Writer outlines a topic, or turns each point of an outline into a sentence.
var Writer = model(func(t turn) chat.Message {
	thought := "No outline was given, so this is a topic to plan."
	text := fmt.Sprintf("1. What is meant by %[1]s\n2. Why people care about %[1]s\n3. Where to begin with %[1]s", t.question)
	if points := outlinePoint.FindAllStringSubmatch(t.question, -1); strings.Contains(t.System, "article from") {
		thought = fmt.Sprintf("The outline has %d points, so I need as many paragraphs.", len(points))
		var paragraphs []string
		for _, point := range points {
			paragraphs = append(paragraphs, point[1]+": a real model would explain that here.")
		}
		text = strings.Join(paragraphs, "\n\n")
	}
	return chat.Message{Blocks: []chat.Block{{Type: chat.BlockReasoning, Text: thought}, chat.Text(text)}}
})

var outlinePoint = regexp.MustCompile(`(?m)^\d+\. (.+)`)

var contactFields = map[string]*regexp.Regexp{
	"email":   regexp.MustCompile(`([\w.+-]+@[\w-]+(?:\.[\w-]+)+)`),
	"phone":   regexp.MustCompile(`(\+?\(?\d[\d ()-]{5,}\d)`),
	"company": regexp.MustCompile(`\b(?:from|at|for|of) (` + name + `)`),
}

var fullName = regexp.MustCompile(`^(?:(?:Contact|Call|Email|Meet|Ask) )?(\p{Lu}\pL+(?: \p{Lu}[\pL-]+)+)`)

// Contact picks a person's details out of a text, as a typed answer.
var Contact = model(func(t turn) chat.Message {
	contact := object{}
	if name := nameIn(t.question); name != "" {
		contact["name"] = name
	} else if match := fullName.FindStringSubmatch(t.question); match != nil {
		contact["name"] = match[1]
	}
	for field, pattern := range contactFields {
		if match := pattern.FindStringSubmatch(t.question); match != nil {
			contact[field] = match[1]
		}
	}
	return ask(chat.AnswerTool, contact)
})
