package sqlite

import "github.com/gyregraph/gyre/ledger"

// Ledger returns the tables in which package server keeps its runs.
func (db *DB) Ledger() ledger.Ledger { return db.db.Ledger() }
