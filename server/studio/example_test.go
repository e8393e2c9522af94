package studio_test

import (
	"log"
	"net/http"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/server/studio"
	"github.com/gyregraph/gyre/sqlite"
)

func ExampleHandler() {
	graph := review()
	db, err := sqlite.Open("gyre.db")
	if err != nil {
		log.Fatal(err)
	}
	srv, err := server.New(db, []gyre.Hostable{graph}, server.Page(studio.Handler()))
	if err != nil {
		log.Fatal(err)
	}
	http.Handle("/gyre/", http.StripPrefix("/gyre", srv))
	log.Fatal(http.ListenAndServe("127.0.0.1:8123", nil))
}
