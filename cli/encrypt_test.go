package cli

import (
	"bytes"
	"encoding/base64"
	"os"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/sqlite"
)

func keyText(filler byte) string {
	return base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{filler}, 32))
}

func TestEncrypt(t *testing.T) {
	sh := newShell(t)
	show := func(code int) result { return sh.run(code, "threads", "show", "t").hides(keyText(1), keyText(2)) }
	sh.run(ExitDone, "run", "-g", "job", "-t", "t", "a private matter")
	sh.run(ExitUsage, "encrypt").says("GYRE_DB_KEY", "openssl")
	t.Setenv("GYRE_DB_KEY", "hunter2")
	show(ExitUsage).says("32 random bytes").hides("hunter2")

	t.Setenv("GYRE_DB_KEY", keyText(1)+"\r\n")
	show(ExitFailed).says("not encrypted yet", "encrypt command")
	sh.run(ExitDone, "encrypt").says("encrypted all")
	show(ExitDone).says("a private matter")
	if bytes.Contains(must(os.ReadFile("gyre.db")), []byte("private matter")) {
		t.Error("the file still has the text")
	}

	t.Setenv("GYRE_DB_KEY", keyText(2))
	show(ExitFailed).says("encrypted with another")
	sh.run(ExitFailed, "encrypt").says("GYRE_DB_OLD_KEY")
	t.Setenv("GYRE_DB_OLD_KEY", keyText(1))
	sh.run(ExitDone, "encrypt")
	show(ExitDone).says("a private matter")

	t.Setenv("GYRE_DB_KEY", "")
	show(ExitFailed).says("no key was given", "GYRE_DB_KEY")
}

func TestAKeyIsNotIgnoredByTheGraphsOwnSaver(t *testing.T) {
	sh := newShell(t)
	t.Setenv("GYRE_DB_KEY", keyText(1))
	plain := must(sqlite.Open("plain.db"))
	defer plain.Close()
	sh.program = programOf(jobGraph(gyre.WithSaver(plain)))
	sh.run(ExitUsage, "run", "x").says("not encrypted")

	encrypted := must(sqlite.Open("encrypted.db", sqlite.Key(bytes.Repeat([]byte{1}, 32))))
	defer encrypted.Close()
	sh.program = programOf(jobGraph(gyre.WithSaver(encrypted)))
	sh.run(ExitDone, "run", "x")
}
