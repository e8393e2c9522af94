package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/userdata"
)

// ExportUser writes all that a server keeps of the user whom [Authenticate] names
// by this identity, as lines of JSON. That includes private fields. Of the options,
// which may be the server's own, it reads only [WithStore].
func ExportUser(ctx context.Context, db Database, identity string, w io.Writer, options ...Option) error {
	user, err := findUser(db, identity, options)
	if err == nil {
		err = user.Export(ctx, w)
	}
	if err != nil {
		return fmt.Errorf("server: exporting a user: %w", err)
	}
	return nil
}

// EraseUser deletes all that [ExportUser] writes, and has every server on the
// database empty its caches. It first cancels the user's runs, in whichever
// process, and waits for them to stop. If it is cut short, call it again.
//
// Sign the user out first: what they send meanwhile may be kept.
func EraseUser(ctx context.Context, db Database, identity string, options ...Option) error {
	user, err := findUser(db, identity, options)
	if err == nil {
		err = user.Erase(ctx)
	}
	if err != nil {
		return fmt.Errorf("server: erasing a user: %w", err)
	}
	return nil
}

func findUser(db Database, identity string, options []Option) (userdata.User, error) {
	if identity == "" { // which is the owner of all that was made without a user
		return userdata.User{}, errors.New("the identity is empty")
	}
	var c config
	for _, option := range options {
		option(&c)
	}
	own := cmp.Or(c.store, db.Store()).Within(userdata.Namespace(identity)...)
	return userdata.User{Identity: identity, Ledger: ledger.Of(db), Store: own}, nil
}
