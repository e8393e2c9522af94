package threadlog

import (
	"context"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/gyregraph/gyre/checkpoint"
)

// CheckThreadID says why id cannot name a thread, or returns nil.
func CheckThreadID(id string) error {
	if id == "" || len(id) > checkpoint.MaxThreadID || !utf8.ValidString(id) {
		return fmt.Errorf("a thread id is 1 to %d bytes of UTF-8", checkpoint.MaxThreadID)
	}
	return nil
}

// A claimedWork changes a thread. It returns the thread's new summary, or nil
// if the old one still holds.
type claimedWork func(checkpoint.Claim) (*checkpoint.Summary, error)

// withClaim does work while it holds a thread, and names the thread in an error.
func withClaim(ctx context.Context, saver checkpoint.Saver, thread string, work claimedWork) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("thread %.80q: %w", thread, err)
		}
	}()
	if err := CheckThreadID(thread); err != nil {
		return err
	}
	claim, err := saver.Claim(ctx, thread)
	if err != nil {
		return err
	}
	summary, err := work(claim)
	releaseErr := claim.Release(context.WithoutCancel(ctx), summary)
	return errors.Join(err, releaseErr)
}
