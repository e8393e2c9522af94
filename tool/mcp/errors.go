package mcp

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/gyregraph/gyre/internal/reword"
)

// explain names the server in err and takes out its keys, since a tool's error
// goes to the model and into checkpoints.
func (c *connection) explain(err error) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	for _, secret := range c.server.secrets() {
		text = strings.ReplaceAll(text, secret, "[hidden]")
	}
	name := cmp.Or(c.server.Name, c.server.Command)
	if u, err := url.Parse(c.server.URL); err == nil {
		name = cmp.Or(name, u.Host)
	}
	return reword.Error(fmt.Sprintf("mcp: server %q: %s", name, text), err)
}

var namesKey = regexp.MustCompile(`(?i)key|token|secret|password|header`)

// secrets lists the settings that may hold a key.
func (s Server) secrets() []string {
	var secrets []string
	if u, err := url.Parse(s.URL); err == nil {
		secrets = append(secrets, u.RawQuery, u.EscapedPath(), u.User.Username())
	}
	for _, value := range s.Headers {
		secrets = append(secrets, strings.Fields(value)...)
	}
	for _, value := range s.Env {
		secrets = append(secrets, value)
	}
	for i, arg := range s.Args {
		if flag, value, joined := strings.Cut(arg, "="); joined && namesKey.MatchString(flag) {
			secrets = append(secrets, value)
		} else if i > 0 && strings.HasPrefix(s.Args[i-1], "-") && namesKey.MatchString(s.Args[i-1]) {
			secrets = append(secrets, strings.Fields(arg)...)
		}
		if u, err := url.Parse(arg); err == nil {
			password, _ := u.User.Password()
			secrets = append(secrets, password, u.RawQuery)
		}
	}
	const shortestKey = 8
	return slices.DeleteFunc(secrets, func(s string) bool { return len(s) < shortestKey })
}
