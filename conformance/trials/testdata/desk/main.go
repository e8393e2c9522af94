// Desk is a program that TestUpgrade builds twice, with the first release and
// with today's code, so it may use only what that release has.
//
//	desk create DIR         only sets the database up
//	desk fill DIR WEBHOOK   leaves work unfinished in every way, prints "filled", and waits to be killed
//	desk export DIR         exports the threads
//	desk resume DIR WEBHOOK goes on with everything, and prints what it sees as lines of JSON
//	desk import DIR         does the same for the exports
//
// The variable DATABASE has a file or a URL. After "filled", a line on standard input makes it try every kind of write.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/gyregraph/gyre/postgres"
	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/sqlite"
)

var ctx = context.Background()

type database interface {
	server.Database
	io.Closer
}

func main() {
	mode, dir := os.Args[1], os.Args[2]
	db := open(os.Getenv("DATABASE"))
	defer db.Close()
	if mode == "create" {
		return
	}
	work := newWorkLog(dir, mode == "fill")
	kinds := newKinds(db, work)
	switch mode {
	case "fill":
		fillThreads(kinds, work)
		api := serve(db, kinds, os.Args[3])
		api.fill(work)
		fmt.Println("filled")
		if bufio.NewScanner(os.Stdin).Scan() {
			close(work.release)
			fmt.Println("accepted:", append(writeThreads(db, kinds), api.write()...))
			time.Sleep(2 * time.Second) // for what the server does by itself
		}
		os.Exit(0)
	case "export":
		exportThreads(kinds, dir)
	case "import":
		importThreads(kinds, dir)
		resumeThreads(kinds, work)
	case "resume":
		resumeThreads(kinds, work)
		serve(db, kinds, os.Args[3]).resume(work)
	}
}

func open(location string) database {
	const lifetime = 5 * time.Second
	if strings.HasPrefix(location, "postgres") {
		return must(postgres.Open(ctx, location, postgres.ClaimLifetime(lifetime)))
	}
	return must(sqlite.Open(location, sqlite.ClaimLifetime(lifetime)))
}

var printing sync.Mutex

func see(label string, value any) {
	printing.Lock()
	defer printing.Unlock()
	check(json.NewEncoder(os.Stdout).Encode(map[string]any{label: value}))
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
