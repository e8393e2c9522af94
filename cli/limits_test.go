package cli

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
)

// endless repeats a byte for ever.
type endless byte

func (b endless) Read(p []byte) (int, error) {
	p[0] = byte(b)
	for n := 1; n < len(p); n *= 2 {
		copy(p[n:], p[:n])
	}
	return len(p), nil
}

func TestEndlessInputIsRefused(t *testing.T) {
	sh := newShell(t)
	for message, args := range map[string][]string{
		"standard input is larger than 32 MiB": {"run", "-g", "job"},
		"is longer than 32 MiB":                {"chat", "-g", "job"},
		"entry 1 of the export is damaged":     {"threads", "import", "t"},
	} {
		if r, code := sh.try(endless('y'), args...); code != ExitUsage || !strings.Contains(r.log, message) {
			t.Errorf("%q exited with %d: %s", args, code, r.log)
		}
	}
}

func TestLargeFilesAreRefused(t *testing.T) {
	sh := newShell(t)
	sh.write("sparse", "")
	if err := os.Truncate("sparse", int64(maxExport)+1); err != nil {
		t.Fatal(err)
	}
	sh.run(ExitUsage, "threads", "import", "t", "sparse").says("sparse is larger than 512 MiB")

	sh.pipe(`{"log": [`+strings.Repeat(`"",`, 1<<19)+"]}", ExitUsage, "run", "-g", "job").says("not valid JSON")
	if r := sh.pipe(`{"`+strings.Repeat("k", 100_000)+`": 1}`, ExitUsage, "run", "-g", "job").says("no field"); len(r.log) > 20_000 {
		t.Errorf("the error has %d bytes", len(r.log))
	}

	sh.write(".env", strings.Repeat("#\n", int(maxEnv)/2+1))
	if err := loadEnv(".env"); err == nil || !strings.Contains(err.Error(), "larger than 256 KiB") {
		t.Error(err)
	}
	sh.write(".env", "GYRE_TEST_A=x\n"+strings.Repeat("GYRE_TEST_A=$GYRE_TEST_A$GYRE_TEST_A\n", 25))
	if err := loadEnv(".env"); err == nil || !strings.Contains(err.Error(), "expand to more than 16 MiB") {
		t.Error(err)
	}
}

// A crowd is a saver with many threads, which counts the pages that are read of them.
type crowd struct {
	checkpoint.Saver
	pages int
}

const crowdSize = 2*pageSize + 500

func (c *crowd) List(_ context.Context, q checkpoint.Query) (page []checkpoint.Thread, _ error) {
	c.pages++
	for i := 0; i < crowdSize && len(page) < q.Limit; i++ {
		if id := fmt.Sprintf("t%04d", i); id > q.After {
			// Thread 1200 was updated last, and the others the earlier the further from it they are.
			page = append(page, checkpoint.Thread{ID: id, Updated: time.Unix(1e9-int64((i-1200)*(i-1200)), 0)})
		}
	}
	return page, nil
}

func TestListReadsNoMoreThanItPrints(t *testing.T) {
	sh, saver := newShell(t), &crowd{}
	sh.program = programOf(jobGraph(gyre.WithSaver(saver)))
	ids := func(args ...string) (ids []string) {
		for line := range strings.Lines(sh.run(0, append([]string{"threads", "list"}, args...)...).out) {
			ids = append(ids, strings.Fields(line)[0])
		}
		return ids[1:]
	}
	if got := fmt.Sprint(ids("-n", "2")); got != "[t0000 t0001]" || saver.pages != 1 {
		t.Errorf("got %s from %d pages", got, saver.pages)
	}
	if got := fmt.Sprint(ids("--latest", "-n", "3")); got != "[t1200 t1199 t1201]" {
		t.Errorf("the latest are %s", got)
	}
	if all, latest := ids(), ids("--latest"); len(all) != crowdSize || len(latest) != crowdSize {
		t.Errorf("%d and %d of %d threads", len(all), len(latest), crowdSize)
	}
}
