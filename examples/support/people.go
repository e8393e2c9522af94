package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/gyregraph/gyre/server"
)

// staff is the role that approves refunds.
const staff = "staff"

// people stands for a table of accounts. Each identity begins with its shop's name.
var people = []string{"acme/customer", "acme/neighbour", "acme/staff", "globex/customer", "globex/staff"}

func isKnown(identity string) bool { return slices.Contains(people, identity) }

func tenantOf(identity string) string {
	tenant, _, _ := strings.Cut(identity, "/")
	return tenant
}

// roleOf lets staff read and answer the threads of their own shop's customers.
func roleOf(identity string) server.Role {
	if !strings.HasSuffix(identity, "/staff") {
		return server.Role{}
	}
	return server.Role{Name: staff, Over: tenantOf(identity) + "/", May: server.Read | server.Answer}
}

func findRole(_ context.Context, identity string) (server.Role, error) { return roleOf(identity), nil }

// logins has an identity for each token. It stands for a real sign-in.
type logins map[string]string

func newLogins() logins {
	all := logins{}
	for _, identity := range people {
		all[rand.Text()] = identity
	}
	return all
}

func (l logins) identify(r *http.Request) (string, error) {
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	if identity, ok := l[token]; ok {
		return identity, nil
	}
	return "", errors.New("unknown token")
}

func (l logins) print() {
	fmt.Printf("serving on http://%s\n", server.DefaultAddr)
	for token, identity := range l {
		fmt.Printf("%-16s Authorization: Bearer %s\n", identity, token)
	}
}
