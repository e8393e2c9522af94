package cli

import (
	"testing"

	"github.com/gyregraph/gyre/sqlite"
)

func TestUsersAreExportedAndErased(t *testing.T) {
	sh := newShell(t)
	sh.run(ExitFailed, "users", "erase", "ada").says("there is no database")
	db := must(sqlite.Open(defaultDatabase))
	defer db.Close()
	for _, user := range []string{"ada", "bob"} {
		if err := db.Store().Put(t.Context(), []string{"users", user, "notes"}, "k", map[string]string{"a": user + "'s note"}); err != nil {
			t.Fatal(err)
		}
	}
	sh.run(0, "users", "export", "ada").says("ada's note", `{"kind":"end"}`).hides("bob")
	sh.run(ExitUsage, "users", "erase", "")
	sh.run(0, "users", "erase", "ada").says("Nothing is left of ada")
	sh.run(0, "users", "export", "ada").hides("ada's note")
	sh.run(0, "users", "export", "bob").says("bob's note")
}
