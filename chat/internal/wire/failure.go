package wire

import (
	"cmp"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/gyregraph/gyre/chat"
)

const (
	maxMessageBytes = 4096
	minSecretBytes  = 8 // shorter keys are placeholders such as "x", found all over any text
)

// Many servers say what went wrong only in words.
var (
	saysKey     = regexp.MustCompile(`(?i)authentication_error|invalid_api_key|API_KEY_INVALID|API key (not valid|expired)`)
	saysQuota   = regexp.MustCompile(`(?i)insufficient_quota|insufficient (balance|credits)|credit balance|billing_(error|hard_limit)|spend(ing)?[ _](cap|limit)|API usage limits`)
	saysRate    = regexp.MustCompile(`(?i)rate_limit|RESOURCE_EXHAUSTED`)
	saysContext = regexp.MustCompile(`(?i)context[ _](length|window|size|limit)|(prompt|input) (is )?too long|maximum (number of tokens|prompt length)|request_too_large|reduce the length`)
	saysBusy    = regexp.MustCompile(`(?i)overloaded|server_error|api_error|timeout_error|UNAVAILABLE|INTERNAL`)

	// A 403 may as well be about the region, the model or a firewall.
	blamesKey   = regexp.MustCompile(`(?i)api[ _-]?key`)
	blamesInput = regexp.MustCompile(`(?i)input was flagged`)
)

// parseFailure reads an error body or event in any provider's shape.
func (c *Client) parseFailure(status int, header http.Header, body []byte) *chat.Error {
	var tree any
	_ = Decode(body, &tree) // a proxy's page is no JSON, and is quoted below
	if list, ok := tree.([]any); ok && len(list) > 0 {
		tree = list[0]
	}
	outer := object(tree)
	if response := object(outer["response"]); response != nil {
		outer = response
	}
	fields := outer
	if inner := object(outer["error"]); inner != nil {
		fields = inner
	}
	e := &chat.Error{
		Provider:   c.Provider,
		Status:     status,
		Code:       cmp.Or(text(fields["status"]), text(fields["code"]), text(fields["type"]), number(fields["code"])),
		Message:    cmp.Or(text(fields["message"]), text(outer["error"]), text(outer["detail"]), strings.TrimSpace(string(body)), http.StatusText(status)),
		RetryAfter: retryAfter(header, fields),
	}
	if n, ok := fields["code"].(float64); ok && status == http.StatusOK {
		status = int(n)
	}
	if len(c.Key) >= minSecretBytes {
		e.Message = strings.ReplaceAll(e.Message, c.Key, "[key]")
	}
	e.Message = strings.ToValidUTF8(e.Message[:min(len(e.Message), maxMessageBytes)], "")
	e.Kind = classify(status, e.Code+" "+text(fields["type"]), e.Message)
	return e
}

func classify(status int, code, message string) error {
	all := code + " " + message
	switch {
	case status == http.StatusUnauthorized, saysKey.MatchString(all):
		return chat.ErrKey
	case status == http.StatusPaymentRequired, saysQuota.MatchString(all):
		return chat.ErrQuota
	case status == http.StatusRequestEntityTooLarge:
		return chat.ErrContextLength
	case status == http.StatusTooManyRequests, saysRate.MatchString(code):
		return chat.ErrRateLimit
	case saysContext.MatchString(all):
		return chat.ErrContextLength
	case status == http.StatusForbidden && blamesKey.MatchString(all):
		return chat.ErrKey
	case status == http.StatusForbidden && blamesInput.MatchString(all):
		return chat.ErrRefusal
	case status >= http.StatusInternalServerError, status == http.StatusRequestTimeout, status == http.StatusConflict,
		status == http.StatusOK && saysBusy.MatchString(code):
		return chat.ErrUnavailable
	}
	return nil
}

func retryAfter(header http.Header, fields Object) time.Duration {
	waits := []string{header.Get("Retry-After-Ms") + "ms", header.Get("Retry-After") + "s"}
	details, _ := fields["details"].([]any)
	for _, detail := range details {
		waits = append(waits, text(object(detail)["retryDelay"]))
	}
	for _, wait := range waits {
		if d, err := time.ParseDuration(wait); err == nil {
			return max(d, 0)
		}
	}
	if at, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return max(time.Until(at), 0)
	}
	return 0
}

func object(v any) Object {
	o, _ := v.(Object)
	return o
}

func text(v any) string {
	s, _ := v.(string)
	return s
}

func number(v any) string {
	if n, ok := v.(float64); ok {
		return strconv.Itoa(int(n))
	}
	return ""
}
