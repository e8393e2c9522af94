package standin

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/examples/internal/sums"
)

// Weather looks up the cities in a question with the tool weather, and hands any
// sum of their temperatures to the tool calculator.
var Weather = model(func(t turn) chat.Message {
	cities, rest := findCities(t.question)
	if len(cities) == 0 {
		if weatherWord.MatchString(t.question) {
			return say(`Which city? Try "What is the temperature in Paris times 3?"`)
		}
		return calculate(t, sums.Read(t.question), "")
	}
	results := t.results("weather")
	if len(results) == 0 {
		var calls []chat.ToolCall
		for _, city := range cities {
			calls = append(calls, call("weather", object{"city": city}))
		}
		return chat.Assistant("", calls...)
	}
	report := ""
	hasSum := strings.ContainsFunc(rest, unicode.IsDigit)
	for i, result := range results {
		weather, ok := decode[struct{ Celsius int }](result)
		if !ok {
			return say("I can't get the weather in %s: %s.", cities[i], reason(result))
		}
		report += fmt.Sprintf("It is %d °C in %s. ", weather.Celsius, cities[i])
		rest = strings.Replace(rest, blank, fmt.Sprintf(" %d ", weather.Celsius), 1)
	}
	if expressions := sums.Read(rest); len(expressions) > 0 {
		return calculate(t, expressions, report)
	}
	if hasSum {
		report += noSum
	}
	return chat.Assistant(strings.TrimSpace(report))
})

const (
	blank = "\x00"
	// A name is a run of capitalised words, as in St. Louis and Rio de Janeiro.
	name = `(?:St\. )?\p{Lu}[\pL-]*(?:(?: de| del| da| am| upon| es)? \p{Lu}[\pL-]*)*`
)

var (
	weatherWord = regexp.MustCompile(`(?i)\b(?:weather|temperatures?|temp|hot|warm|cold|degrees)\b`)
	place       = regexp.MustCompile(`(?i:(?:(?:temperatures?|temp|weather)(?: like| today| now)? (?:in|of|for|at)|\bin) )((?:St\. )?\pL[\pL -]*)` +
		`|(` + name + `|\pL+)(?:['’]s?)(?: current)? (?:temperature|weather)` +
		`|(` + name + `) (?:temperature|weather)`)
	anotherPlace = regexp.MustCompile(`^(,? and |, )(` + name + `)`)
	notInNames   = strings.Fields("today tomorrow now right please is at for in celsius degrees what get check current the")
)

// findCities returns the cities in a question about the weather, and the
// question with a blank in place of each.
func findCities(question string) (cities []string, rest string) {
	for weatherAsked := weatherWord.MatchString(question); weatherAsked; {
		at := place.FindStringSubmatchIndex(question)
		if at == nil {
			break
		}
		end := at[1]
		var city string
		if at[2] >= 0 {
			city = leadingName(question[at[2]:at[3]])
			end = at[2] + len(city)
		} else {
			words := strings.Fields(question[max(at[4], at[6]):max(at[5], at[7])])
			for len(words) > 0 && !inName(words[0]) { // a sentence's first word has a capital too
				rest += " " + words[0]
				words = words[1:]
			}
			city = strings.Join(words, " ")
		}
		if city == "" {
			rest += question[:end]
			question = question[end:]
			continue
		}
		cities = append(cities, city)
		rest += question[:at[0]] + blank
		question = question[end:]
		for {
			more := anotherPlace.FindStringSubmatch(question)
			if more == nil || leadingName(more[2]) != more[2] {
				break
			}
			// In "Paris, France" the comma begins no list.
			if !strings.Contains(more[1], "and") && !anotherPlace.MatchString(question[len(more[0]):]) {
				break
			}
			cities = append(cities, more[2])
			rest += more[1] + blank
			question = question[len(more[0]):]
		}
	}
	return cities, rest + question
}

// leadingName returns the words of a text up to the first that is no part of a name.
func leadingName(text string) string {
	words := strings.Split(text, " ")
	for i, word := range words {
		if !inName(word) && (i > 0 || word != "The") {
			return strings.Join(words[:i], " ")
		}
	}
	return text
}

func inName(word string) bool {
	return word == "St." || word != "" && !sums.Knows(word) && !slices.Contains(notInNames, strings.ToLower(word))
}
