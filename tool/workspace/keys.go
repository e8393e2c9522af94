package workspace

import (
	"os"
	"regexp"
	"strings"
)

var (
	keyName       = regexp.MustCompile(`(?i)(^|_)(API_?KEY|KEY|TOKEN|SECRET|PASSWORD)$`)
	passwordInURL = regexp.MustCompile(`://[^/:@]*:([^/@]+)@`)
)

const hiddenKey = "[hidden key]"

// hideKeys takes this process's keys out of a text for the model. They often
// come from a .env file, which may lie in the workspace.
func hideKeys(text string) string {
	const shortestKey = 12 // anything shorter could be an ordinary word
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if match := passwordInURL.FindStringSubmatch(value); match != nil {
			text = strings.ReplaceAll(text, ":"+match[1]+"@", ":"+hiddenKey+"@")
		} else if len(value) >= shortestKey && keyName.MatchString(name) {
			text = strings.ReplaceAll(text, value, hiddenKey)
		}
	}
	return text
}
