package project

import (
	"bufio"
	"bytes"
	"database/sql"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/postgres"
	"github.com/gyregraph/gyre/sqlite"
)

// TestEncryptingStoredFormats encrypts what each release wrote, and continues it.
func TestEncryptingStoredFormats(t *testing.T) {
	for _, folder := range must(filepath.Glob("testdata/format*")) {
		t.Run(filepath.Base(folder)+"/sqlite", func(t *testing.T) {
			file := copyOf(t, filepath.Join(folder, "gyre.sqlite"))
			before := must(os.ReadFile(file))
			if _, err := sqlite.Open(file, sqlite.Key(fixtureKey)); !errors.Is(err, checkpoint.ErrKey) {
				t.Errorf("got %v, want ErrKey", err)
			}
			if !bytes.Equal(before, must(os.ReadFile(file))) {
				t.Error("a key that was refused changed the file")
			}
			s := newShop(t, must(sqlite.Open(file, sqlite.Key(fixtureKey), sqlite.Reencrypt(nil, nil))))
			s.resume()
			succeed(t, s.db.Close())
			for _, text := range []string{"take:tea", "Grüße", "much longer text", "0 9 * * 1", `"second"`, `"desk"`, "+ada", "+bo"} {
				if bytes.Contains(must(os.ReadFile(file)), []byte(text)) {
					t.Errorf("%s can still be read", text)
				}
			}
		})
		t.Run(filepath.Base(folder)+"/postgres", func(t *testing.T) {
			url := restored(t, folder)
			newShop(t, must(postgres.Open(t.Context(), url, postgres.Key(fixtureKey), postgres.Reencrypt(nil, nil)))).resume()
		})
	}
}

// A process of format 1 checks its claim's token in every write of a thread, and names its other tables.
func TestAnEarlierProcessFindsNothingToWriteTo(t *testing.T) {
	file := copyOf(t, "testdata/format1/gyre.sqlite")
	url := restored(t, "testdata/format1")
	statements := []string{`UPDATE gyre_threads SET token = token`, `UPDATE gyre_items SET ttl = ttl`}
	for table := range strings.FieldsSeq("threads terms runs events assistants versions crons webhooks") {
		statements = append(statements, `DELETE FROM gyre_server_`+table+` WHERE 1 = 0`)
	}
	earlier := []*sql.DB{must(sql.Open("sqlite", file)), must(sql.Open("pgx", url))}
	check := func(wantWorking bool) {
		for _, db := range earlier {
			for _, statement := range statements {
				if _, err := db.Exec(statement); (err == nil) != wantWorking {
					t.Errorf("%s gave %v", statement, err)
				}
			}
		}
	}
	check(true)
	succeed(t, errors.Join(must(sqlite.Open(file)).Close(), must(postgres.Open(t.Context(), url)).Close()))
	check(false)
	succeed(t, errors.Join(earlier[0].Close(), earlier[1].Close()))
}

// The fixture's cron is moved to the paused thread, and is made overdue. One that
// is moved after the upgrade stands for a cron that is added then.
func TestACronWaitsForAQuestionFromBeforeTheUpgrade(t *testing.T) {
	moveCron := func(file, table string) {
		db := must(sql.Open("sqlite", file))
		must(db.Exec(`UPDATE `+table+` SET thread = $1, next_at = 1,
			data = CAST(replace(CAST(data AS TEXT), '"enabled":false', '"enabled":true') AS BLOB)`, filepath.Base(pausedThread)))
		succeed(t, db.Close())
	}
	t.Run("an earlier cron", func(t *testing.T) {
		file := copyOf(t, "testdata/format1/gyre.sqlite")
		moveCron(file, "gyre_server_crons")
		wantCronToWait(t, file)
	})
	t.Run("a later cron", func(t *testing.T) {
		file := copyOf(t, "testdata/format1/gyre.sqlite")
		succeed(t, must(sqlite.Open(file)).Close())
		moveCron(file, "gyre_ledger_crons")
		wantCronToWait(t, file)
	})
}

func wantCronToWait(t *testing.T, file string) {
	s := newShop(t, must(sqlite.Open(file)))
	srv := s.serve()
	defer func() { succeed(t, srv.Shutdown(t.Context())) }()
	thread := func() ledger.Thread { return must(ledger.Of(s.db).Thread(t.Context(), filepath.Base(pausedThread))) }
	for deadline := time.Now().Add(time.Minute); thread().Held == 0; time.Sleep(10 * time.Millisecond) {
		if now := thread(); time.Now().After(deadline) || now.Runs > 1 && now.Active+now.Held == 0 {
			t.Fatalf("the cron's turn did not wait: %+v", now)
		}
	}
	srv.want("POST "+pausedThread+"/runs/wait", `{"assistant_id": "orders", "command": {"resume": "+bo"}}`, `"sign:tea+bo"`)
}

// upgradeInChild starts a process that opens a database, and kills it once it has reported a statement.
func upgradeInChild(t *testing.T, location, statement string) {
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestAnUpgradeShowsProgressAndSurvivesAKill$")
	child.Env = append(os.Environ(), "UPGRADE="+location)
	log := bufio.NewScanner(must(child.StderrPipe()))
	succeed(t, child.Start())
	for !strings.Contains(log.Text(), statement) {
		if !log.Scan() {
			t.Fatal("the upgrade did not say what it was doing")
		}
	}
	succeed(t, child.Process.Kill())
	_ = child.Wait() // it was killed
}

// Something holds the upgrade up after its first statements, as a large table would.
func TestAnUpgradeShowsProgressAndSurvivesAKill(t *testing.T) {
	switch location := os.Getenv("UPGRADE"); {
	case strings.Contains(location, "://"):
		t.Fatal(postgres.Open(t.Context(), location))
	case location != "":
		t.Fatal(sqlite.Open(location))
	}
	t.Parallel()
	t.Run("format1/postgres", func(t *testing.T) {
		t.Parallel()
		url := restored(t, "testdata/format1")
		reader := must(pgx.Connect(t.Context(), url))
		must(reader.Exec(t.Context(), `BEGIN; SELECT FROM gyre_server_webhooks`))
		upgradeInChild(t, url, "gyre_server_webhooks")
		must(reader.Exec(t.Context(), `COMMIT`))
		must(reader.Exec(t.Context(), `SELECT token FROM gyre_threads`))
		succeed(t, reader.Close(t.Context()))
		newShop(t, must(postgres.Open(t.Context(), url))).resume()
	})
	t.Run("format1/sqlite", func(t *testing.T) {
		t.Parallel()
		file := copyOf(t, "testdata/format1/gyre.sqlite")
		db := must(sql.Open("sqlite", file))
		must(db.Exec(`CREATE TRIGGER endless BEFORE INSERT ON gyre_migrations BEGIN
			SELECT count(*) FROM (WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT i FROM n); END`))
		upgradeInChild(t, file, "INSERT INTO gyre_migrations")
		must(db.Exec(`SELECT token FROM gyre_threads; DROP TRIGGER endless`))
		succeed(t, db.Close())
		newShop(t, must(sqlite.Open(file))).resume()
	})
}
