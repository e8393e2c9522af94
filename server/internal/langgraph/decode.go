package langgraph

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/server/internal/fault"
)

// decode reads the request's body into v. No body is like an empty object.
func (c *call) decode(v any) error {
	body, err := c.Gate.ReadBody(c.w, c.r)
	if err != nil {
		return err
	}
	return c.unmarshal(body, v)
}

func (a *API) unmarshal(data []byte, v any) error {
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\uFEFF")))
	if len(data) == 0 {
		return nil
	}
	if err := a.Gate.CheckJSON(data); err != nil {
		return err
	}
	err := json.Unmarshal(data, v, a.decoding)
	if err == nil {
		return nil
	}
	mismatch, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return fault.New(fault.KindMalformed, "the body is not valid JSON: %s", strings.TrimPrefix(err.Error(), "jsontext: "))
	}
	field := strings.Join(slices.Collect(mismatch.JSONPointer.Tokens()), ".")
	if field == "" {
		field = "body"
	}
	if errors.Is(err, errPastPage) {
		return fault.Invalid(field, "is past the limit of %d items in a batch", a.PageSize)
	}
	if errors.Is(err, json.ErrUnknownName) {
		return unsupported(field)
	}
	return fault.Invalid(field, "must be %s", codec.Describe(mismatch.GoType))
}

// A batched type is an item of a list that may be no longer than a page.
type batched interface{ batched() }

var errPastPage = errors.New("the batch is too long")

// decoding is strict, and counts batches as it reads them: decoded, an item can
// take hundreds of times its size in the body.
func decoding(pageSize int) json.Options {
	count := json.UnmarshalFromFunc(func(in *jsontext.Decoder, _ batched) error {
		if _, read := in.StackIndex(in.StackDepth()); read >= int64(pageSize) {
			return errPastPage
		}
		return errors.ErrUnsupported // decode it as usual
	})
	// The JavaScript client leaves the options of a batch's runs in camel case.
	anyCase := json.UnmarshalFromFunc(func(in *jsontext.Decoder, item *batchItem) error {
		return json.UnmarshalDecode(in, &item.RunCreation, jsonv1.MatchCaseSensitiveDelimiter(false))
	})
	others, _ := json.GetOption(codec.Options, json.WithUnmarshalers)
	all := json.WithUnmarshalers(json.JoinUnmarshalers(count, anyCase, others))
	return json.JoinOptions(codec.Options, json.RejectUnknownMembers(true), all)
}

// duration converts a number of units that a client gave.
func duration(field string, n float64, unit time.Duration) (time.Duration, error) {
	const century = 100 * 365 * 24 * time.Hour
	if n < 0 || n > float64(century/unit) {
		return 0, fault.Invalid(field, "must be between zero and a hundred years")
	}
	return time.Duration(n * float64(unit)), nil
}
