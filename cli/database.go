package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/postgres"
	"github.com/gyregraph/gyre/sqlite"
)

const defaultDatabase = "gyre.db"

func databaseFlag(flags *pflag.FlagSet) {
	flags.String("db", "", "a SQLite `FILE` or a postgres:// URL (default $GYRE_DB, else the graph's own saver, else "+defaultDatabase+")")
}

func namedDatabase(cmd *cobra.Command) string {
	return cmp.Or(cmd.Flag("db").Value.String(), os.Getenv("GYRE_DB"))
}

// A database is a saver that the command opened, or borrows from a graph.
type database struct {
	checkpoint.Saver
	close func() error
}

// openDatabase opens the database that the user named, or else finds the one that
// the graphs have. Only with create does it make a new file.
func openDatabase(cmd *cobra.Command, graphs []gyre.Hostable, create bool) (database, error) {
	if name := namedDatabase(cmd); name != "" {
		return connect(cmd.Context(), name, create)
	}
	var own checkpoint.Saver
	for _, g := range graphs {
		saver := g.JSON().Saver()
		if _, fleeting := saver.(*checkpoint.Memory); saver == nil || fleeting {
			continue
		}
		if own != nil && own != saver {
			return database{}, usagef("the graphs have different savers: choose a database with --db")
		}
		own = saver
	}
	if own == nil {
		return connect(cmd.Context(), defaultDatabase, create)
	}
	if err := checkEncrypted(own); err != nil {
		return database{}, err
	}
	return database{own, func() error { return nil }}, nil
}

// isURL also holds for Postgres's other form of address, which may have a password too.
func isURL(name string) bool {
	return strings.Contains(name, "://") || strings.Contains(name, "host=") || strings.Contains(name, "password=")
}

func connect(ctx context.Context, name string, create bool) (database, error) {
	return connectWith(ctx, name, create, openOptions{})
}

func connectWith(ctx context.Context, name string, create bool, options openOptions) (database, error) {
	if err := options.addKey(); err != nil {
		return database{}, err
	}
	if strings.HasPrefix(name, "postgres://") || strings.HasPrefix(name, "postgresql://") {
		db, err := postgres.Open(ctx, name, options.postgres...)
		if err != nil {
			return database{}, explainOpening(err)
		}
		return database{db, db.Close}, nil
	}
	if isURL(name) {
		return database{}, usagef("the database must be the path of a SQLite file, or a URL that starts with postgres://")
	}
	if _, err := os.Stat(name); !create && errors.Is(err, fs.ErrNotExist) {
		return database{}, fmt.Errorf("there is no database %s: name one with --db or GYRE_DB", name)
	}
	db, err := sqlite.Open(name, options.sqlite...)
	if err != nil {
		return database{}, explainOpening(err)
	}
	return database{db, db.Close}, nil
}
