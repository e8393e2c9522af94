package cli

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent/middleware"
	"github.com/gyregraph/gyre/internal/approval"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/textinput"
)

// A question is one that a person reads and answers in words.
type question struct {
	gyre.Question
	schema jsonschema.Schema
	call   *middleware.ApprovalRequest // if it asks to approve one
}

func readQuestion(asked gyre.Question) question {
	q := question{Question: asked}
	_ = codec.Unmarshal(q.Schema, &q.schema) // without it, any JSON is suggested
	q.call = (*middleware.ApprovalRequest)(approval.RequestIn(q.Value, q.Schema))
	return q
}

// show leaves nothing out, since people approve what they see.
func (q question) show(log *console) {
	if q.call == nil {
		log.line(yellow, "? %s: %s", q.Path, describe(q.Value))
	} else {
		showCall(log, q.call)
	}
	log.line(dim, "  Answer %s.", q.choices())
	if !q.Deadline.IsZero() {
		log.line(dim, "  It takes its default answer at %s.", localTime(q.Deadline))
	}
}

func localTime(t time.Time) string { return t.Local().Format(time.DateTime) }

func (q question) choices() string {
	switch {
	case q.call != nil:
		return `yes, no [REASON] or edit {"NAME": VALUE, …}`
	case len(q.schema.Enum) > 0:
		return "one of " + describe(q.schema.Enum)
	case textinput.HasType(&q.schema, "boolean"):
		return "yes or no"
	case textinput.HasType(&q.schema, "string"):
		return "in text"
	case textinput.HasType(&q.schema, "integer"), textinput.HasType(&q.schema, "number"):
		return "with a number"
	case q.schema.Type == "" && q.schema.Types == nil:
		return "in text or JSON"
	}
	return "with JSON that fits " + string(q.Schema)
}

// An answer is a value that fits the question with an id.
type answer struct {
	question string
	value    any
}

func (a answer) option() gyre.RunOption { return gyre.Answer(a.question, a.value) }

// answer returns the first reading of text that the question takes: as JSON, as
// itself, or as words.
func (q question) answer(text string) (answer, error) {
	text = strings.TrimSpace(text)
	readings := approval.Readings(text, q.call != nil)
	for _, value := range readings {
		if q.Check(value) == nil {
			return answer{q.ID, value}, nil
		}
	}
	if looksLikeJSON(text) && len(readings) > 1 {
		return answer{}, usageError{q.Check(readings[0])}
	}
	return answer{}, usagef("%q is no answer to this question: answer %s", brief(text), q.choices())
}

// parseAnswers reads flags of the form ID=ANSWER, or ANSWER if one question waits.
func parseAnswers(flags []string, waiting []gyre.Question) ([]answer, error) {
	var answers []answer
	addressed := regexp.MustCompile(`^[0-9a-f]{32}=`)
	for _, text := range flags {
		at := 0
		switch {
		case addressed.MatchString(text):
			var id string
			id, text, _ = strings.Cut(text, "=")
			if at = slices.IndexFunc(waiting, func(q gyre.Question) bool { return q.ID == id }); at < 0 {
				return nil, fmt.Errorf("%s: %w", id, gyre.ErrNoQuestion)
			}
		case len(waiting) == 0:
			return nil, usagef("no question is waiting on this thread")
		case len(waiting) > 1:
			return nil, usagef("%d questions are waiting: give each answer as ID=ANSWER; 'threads show' has the ids", len(waiting))
		}
		parsed, err := readQuestion(waiting[at]).answer(text)
		if err != nil {
			return nil, err
		}
		answers = append(answers, parsed)
	}
	return answers, nil
}
