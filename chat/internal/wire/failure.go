package wire

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/gyregraph/gyre/chat"
)

const (
	maxMessageBytes = 4096
	minSecretBytes  = 8 // shorter keys are placeholders such as "x", found all over any text

	firstBackoff = 500 * time.Millisecond
	maxBackoff   = 8 * time.Second
	maxWait      = time.Minute // a provider that asks for more leaves the decision to the caller
)

// failure reads an error body or event in any provider's shape.
func (x *exchange) failure(status int, body []byte) *chat.Error {
	outer, fields := errorObjects(body)
	message := cmp.Or(text(fields["message"]), text(fields["Message"]), text(outer["error"]), text(outer["detail"]))
	message = cmp.Or(message, strings.TrimSpace(string(body)), http.StatusText(status))
	// OpenRouter says only that a provider failed, and quotes it beside that.
	if cause := text(object(fields["metadata"])["raw"]); cause != "" {
		message += ": " + cause
	}
	for _, secret := range x.secrets {
		if len(secret) >= minSecretBytes {
			message = strings.ReplaceAll(message, secret, "[key]")
		}
	}
	e := &chat.Error{
		Provider:   x.client.info.Provider,
		Status:     status,
		Code:       cmp.Or(text(fields["status"]), text(fields["code"]), text(fields["type"])),
		Message:    strings.ToValidUTF8(message[:min(len(message), maxMessageBytes)], ""),
		RetryAfter: retryAfter(x.response.Header, fields),
	}
	if number, ok := fields["code"].(float64); ok {
		e.Code = cmp.Or(e.Code, strconv.Itoa(int(number)))
		if status == http.StatusOK && number >= 400 && number < 600 {
			status = int(number)
		}
	}
	e.Kind = classify(x.client.profile.Errors, status, e.Code+" "+text(fields["type"])+" "+e.Message)
	return e
}

// errorObjects returns the object that has the member "error", and the one
// that describes the error, which may be the same.
func errorObjects(body []byte) (outer, fields Object) {
	var tree any
	_ = Decode(body, &tree) // a proxy's page is no JSON, and is quoted whole
	if list, ok := tree.([]any); ok && len(list) > 0 {
		tree = list[0]
	}
	outer = object(tree)
	if response := object(outer["response"]); response != nil {
		outer = response
	}
	if choices, _ := outer["choices"].([]any); len(choices) > 0 && outer["error"] == nil {
		outer = object(choices[0])
	}
	if inner := object(outer["error"]); inner != nil {
		return outer, inner
	}
	return outer, outer
}

func classify(rules []chat.ErrorRule, status int, words string) error {
	for _, rule := range rules {
		if (rule.Status == 0 || rule.Status == status) && (rule.Words == nil || rule.Words.MatchString(words)) {
			return rule.Kind
		}
	}
	if status >= http.StatusInternalServerError {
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

// backOff waits before a request that failed with err is sent again, for the
// time that the provider asked for or else one that doubles with each retry.
// It returns nil to go ahead, and otherwise the error to give up with.
func (c *Client) backOff(ctx context.Context, err error, retries int) error {
	if retries >= c.config.Retries || !chat.Retryable(err) || errors.Is(err, chat.ErrStalled) {
		return err
	}
	wait := min(firstBackoff<<min(retries, 8), maxBackoff)
	wait -= rand.N(wait / 4)
	if failure, ok := errors.AsType[*chat.Error](err); ok && failure.RetryAfter > 0 {
		wait = failure.RetryAfter
	}
	if wait > maxWait {
		return err
	}
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
