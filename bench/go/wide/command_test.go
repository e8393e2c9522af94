package wide

import (
	"bufio"
	"bytes"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/sqlite"
)

// The command from its start to its end, or to a server's first answer.
func BenchmarkCommand(b *testing.B) {
	program := filepath.Join(b.TempDir(), "gyre")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", program, "./cmd/gyre")
	build.Dir, build.Stderr = "../../..", os.Stderr
	check(build.Run())

	b.Run("version", func(b *testing.B) {
		for b.Loop() {
			check(exec.Command(program, "version").Run())
		}
		b.ReportMetric(float64(must(os.Stat(program)).Size()), "B/binary")
	})
	atSizes(b, 10_000, func(b *testing.B, threads int) {
		file := filepath.Join(b.TempDir(), "db")
		db := must(sqlite.Open(file, sqlite.SyncNormal()))
		graph := must(loop(1, func(*Counted) gyre.Update { return nil }).Compile(gyre.WithSaver(db)))
		spread(threads, 64, func(int) { must(graph.Thread(prose(24)).Invoke(ctx, func(*Counted) gyre.Update { return nil })) })
		check(db.Close())

		measure(b, "threads-list", func(b *testing.B) {
			if list := must(exec.Command(program, "threads", "list", "--db", file).Output()); bytes.Count(list, []byte("\n")) < 10 {
				b.Fatalf("the list is %q", list)
			}
		})
		b.Run("serve", func(b *testing.B) {
			for b.Loop() {
				demo := exec.Command(program, "demo", "--addr", "127.0.0.1:0", "--db", file)
				output := bufio.NewReader(must(demo.StdoutPipe()))
				check(demo.Start())
				_, address, _ := strings.Cut(strings.TrimSpace(must(output.ReadString('\n'))), " at ")
				site{address, http.DefaultClient}.call("/ready", nil)
				b.StopTimer()
				check(demo.Process.Signal(os.Interrupt))
				check(demo.Wait())
				b.StartTimer()
			}
		})
	})
}
