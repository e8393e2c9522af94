package cli

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/time/rate"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/postgres"
	"github.com/gyregraph/gyre/sqlite"
)

// Keys come from the environment, since a flag would show them in the list of processes.
const (
	keyVariable    = "GYRE_DB_KEY"
	oldKeyVariable = "GYRE_DB_OLD_KEY"
)

// keyFrom returns the key in an environment variable, or nil if there is none.
func keyFrom(variable string) ([]byte, error) {
	text := strings.TrimSpace(os.Getenv(variable))
	if text == "" {
		return nil, nil
	}
	key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "="))
	if err != nil || len(key) != 32 {
		return nil, usagef("%s must be 32 random bytes in base 64, as from: openssl rand -base64 32", variable)
	}
	return key, nil
}

// openOptions holds the same options for either kind of database.
type openOptions struct {
	sqlite   []sqlite.Option
	postgres []postgres.Option
}

func (o *openOptions) add(forSQLite sqlite.Option, forPostgres postgres.Option) {
	o.sqlite = append(o.sqlite, forSQLite)
	o.postgres = append(o.postgres, forPostgres)
}

// addKey adds the key from the environment, if there is one.
func (o *openOptions) addKey() error {
	key, err := keyFrom(keyVariable)
	if key != nil {
		o.add(sqlite.Key(key), postgres.Key(key))
	}
	return err
}

// checkEncrypted keeps a key that is set from being ignored by a saver that the program opened itself.
func checkEncrypted(saver checkpoint.Saver) error {
	db, ours := saver.(ledger.Keeper)
	if os.Getenv(keyVariable) == "" || ours && ledger.Of(db).Encrypted() {
		return nil
	}
	return usagef("%s is set, but the graph's own saver is not encrypted: open it with the key, or name a database with --db", keyVariable)
}

// explainOpening adds to an error from opening a database what the user can do about it.
func explainOpening(err error) error {
	if errors.Is(err, checkpoint.ErrKey) {
		return fmt.Errorf("%w (%s holds the key, and the encrypt command sets or changes it)", err, keyVariable)
	}
	return fmt.Errorf("%w (--db names another database)", err)
}

func encryptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "encrypt",
		Short: "Encrypt a database, or change its key",
		Long: `Put a database under the key in $GYRE_DB_KEY, which is 32 random bytes in base 64. If it is
encrypted already, give its present key in $GYRE_DB_OLD_KEY. Stop the programs that use it first.

If the command is cut short, the database is either as it was or wholly under the new key. Run it again.
Nothing can be read without the key, so keep a copy of it.`,
		Example: `  export GYRE_DB_KEY=$(openssl rand -base64 32)
  $0 encrypt --db gyre.db
  GYRE_DB_OLD_KEY=$GYRE_DB_KEY GYRE_DB_KEY=$(cat new.key) $0 encrypt`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return encrypt(cmd) },
	}
	cmd.Flags().String("db", "", "a SQLite `FILE` or a postgres:// URL (default $GYRE_DB, else "+defaultDatabase+")")
	return cmd
}

func encrypt(cmd *cobra.Command) error {
	if strings.TrimSpace(os.Getenv(keyVariable)) == "" {
		return usagef("set %s to the new key, such as one from: openssl rand -base64 32", keyVariable)
	}
	oldKey, err := keyFrom(oldKeyVariable)
	if err != nil {
		return err
	}
	log := cmd.ErrOrStderr()
	sometimes := rate.Sometimes{Interval: time.Second}
	progress := func(done, total int64) {
		if done == total {
			fmt.Fprintf(log, "encrypted all %d values; now removing the old ones from the files\n", total)
			return
		}
		sometimes.Do(func() { fmt.Fprintf(log, "encrypted %d of %d values\n", done, total) })
	}
	var options openOptions
	options.add(sqlite.Reencrypt(oldKey, progress), postgres.Reencrypt(oldKey, progress))
	db, err := connectWith(cmd.Context(), cmp.Or(namedDatabase(cmd), defaultDatabase), false, options)
	if errors.Is(err, checkpoint.ErrKey) {
		return fmt.Errorf("%w: set %s to its present key", checkpoint.ErrKey, oldKeyVariable)
	}
	if err != nil {
		return err
	}
	if err := db.close(); err != nil {
		return err
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "The database is encrypted with the key in %s.\n", keyVariable)
	return err
}
