//go:build unix

package cli

import (
	"context"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/sqlite"
)

func TestAKilledEvaluationGoesOn(t *testing.T) {
	const hang = "GYRE_TEST_HANG"
	hangs := os.Getenv(hang) != ""
	var paid atomic.Int32
	pay := gyre.NewTask("pay", func(_ context.Context, item string) (string, error) {
		paid.Add(1)
		return item, nil
	})
	shop := must(gyre.NewEntrypoint("shop", func(ctx context.Context, item string) (string, error) {
		receipt, err := pay.Call(ctx, item)
		if hangs && item == "milk" {
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			<-ctx.Done()
		}
		return receipt, err
	}))

	var sh shell
	if hangs { // this is the process to be killed, in the folder of the test that started it
		sh = shell{T: t}
	} else {
		sh = newShell(t)
		sh.write("items.csv", "input,expected\ntea,tea\nmilk,milk\njam,jam\n")
		victim := exec.CommandContext(t.Context(), must(os.Executable()), "-test.run=^"+t.Name()+"$")
		victim.Env = append(os.Environ(), hang+"=1")
		if out, err := victim.CombinedOutput(); victim.ProcessState.Exited() {
			t.Fatalf("it was not killed: %v\n%s", err, out)
		}
	}
	db := must(sqlite.Open("shop.db", sqlite.ClaimLifetime(2*time.Second)))
	defer db.Close()
	sh.program = programOf(must(shop.JSON().With(gyre.WithSaver(db))))
	sh.run(0, "eval", "items.csv", "--parallel", "1").says("Going on: 1 of the 3", "1.000 over 3")
	if n := paid.Load(); n != 1 {
		t.Errorf("paid for %d items, but only the last was left", n)
	}
}
