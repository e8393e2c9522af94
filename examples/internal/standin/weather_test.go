package standin

import (
	"strings"
	"testing"
)

func TestFindCities(t *testing.T) {
	for question, want := range map[string]string{
		"What is the temperature in Paris times 3?":                      "Paris",
		"what's the weather in new york today? multiply it by 3":         "new york",
		"Multiply the temperature of Rio de Janeiro by 3.":               "Rio de Janeiro",
		"How hot is it in St. Louis?":                                    "St. Louis",
		"Get the weather for São Paulo and multiply by 2":                "São Paulo",
		"What is the weather like in The Hague, in Celsius?":             "The Hague",
		"Triple Tokyo's temperature":                                     "Tokyo",
		"What is San Francisco’s current temperature plus 4?":            "San Francisco",
		"Check Berlin weather":                                           "Berlin",
		"The temperature in Oslo multiplied by the temperature in Cairo": "Oslo|Cairo",
		"What is the weather in Oslo, Rome and Lima?":                    "Oslo|Rome|Lima",
		"What is the temperature in Paris, France, times 3?":             "Paris",
		"What is the weather in 北京?":                                     "北京",
		"What is the weather?":                                           "",
		"The weather is nice":                                            "",
		"What is 2 + 2 in total?":                                        "",
	} {
		if got, _ := findCities(question); strings.Join(got, "|") != want {
			t.Errorf("%q has the cities %q, want %s", question, got, want)
		}
	}
}
