package cli

import (
	"strings"

	"github.com/gyregraph/gyre/agent/middleware"
)

// showCall shows a call that awaits approval, with its tool's preview.
func showCall(log *console, call *middleware.ApprovalRequest) {
	if strings.HasPrefix(call.Preview, "--- ") {
		// The diff shows all that the arguments would, and better.
		log.line(yellow, "? Call %s", call.Tool)
		showDiff(log, call.Preview)
	} else {
		log.line(yellow, "? Call %s %s", call.Tool, call.Args)
		for line := range strings.Lines(call.Preview) {
			log.line(plain, "  %s", strings.TrimSuffix(line, "\n"))
		}
	}
	if call.Error != "" {
		log.line(red, "  The edit was refused: %s", call.Error)
	}
}

var diffStyles = map[byte]style{'+': green, '-': red, '@': cyan}

func showDiff(log *console, diff string) {
	for line := range strings.Lines(diff) {
		log.line(diffStyles[line[0]], "  %s", strings.TrimSuffix(line, "\n"))
	}
}
