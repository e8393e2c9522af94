package postgres

import (
	"net/url"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/gyregraph/gyre/internal/testenv"
)

func TestConnectionsToADemotedPrimaryAreReplaced(t *testing.T) {
	t.Parallel()
	pool := newPool(t, testenv.Postgres(t), 1)
	db := mustOpenPool(t, pool)
	claim := mustClaim(t, db, "t")
	const demote = `SET default_transaction_read_only = on` // for this connection alone
	execute(t, pool, demote)
	must(t, claim.Append(t.Context(), letters(1, "ab")))
	execute(t, pool, demote)
	must(t, claim.Rewrite(t.Context(), 2, 2, nil)) // in a transaction
	wantLetters(t, db, "t", "b")
}

func TestSeveralHostsAreSearchedForAPrimary(t *testing.T) {
	t.Parallel()
	direct := testenv.Postgres(t)
	address, err := url.Parse(direct)
	must(t, err)
	second, err := url.Parse(newProxy(t, direct).url)
	must(t, err)
	address.Host += "," + second.Host
	config, err := parse(address.String())
	must(t, err)

	admin := newPool(t, direct, 1)
	execute(t, admin, `ALTER DATABASE "`+config.ConnConfig.Database+`" SET default_transaction_read_only = on`)
	conn, err := pgconn.ConnectConfig(t.Context(), &config.ConnConfig.Config)
	if err == nil {
		t.Fatalf("a read-only host was taken (%v)", conn.Close(t.Context()))
	}
	if !isTransient(err) {
		t.Errorf("a promotion would not be waited for: %v", err)
	}
	execute(t, admin, `ALTER DATABASE "`+config.ConnConfig.Database+`" RESET default_transaction_read_only`)
	mustOpen(t, address.String())
}
