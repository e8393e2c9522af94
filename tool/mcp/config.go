package mcp

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/jsonc"
)

// Load reads the servers in a JSON file of the kind that desktop clients and
// editors keep, with an object "mcpServers" or "servers". Comments, trailing
// commas and a byte order mark are fine, and disabled servers are left out.
// ${NAME}, ${env:NAME} and ${NAME:-default} are read from the environment.
func Load(path string) ([]Server, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, fmt.Errorf("mcp: %w", err)
	}
	servers, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("mcp: %s: %w", path, err)
	}
	return servers, nil
}

// maxFile leaves room for the clients that keep their history in the same file.
const maxFile = 16 << 20

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFile+1))
	if len(data) > maxFile {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, maxFile>>20)
	}
	return data, err
}

func parse(data []byte) ([]Server, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	if data, err = jsonc.Standardize(data); err != nil {
		return nil, syntaxError(err)
	}
	if err := (*jsontext.Value)(&data).Compact(jsontext.AllowDuplicateNames(false)); err != nil {
		return nil, err
	}
	var file struct{ MCPServers, Servers map[string]entry }
	if err := codec.Unmarshal(data, &file); err != nil {
		return nil, err
	}
	entries := file.MCPServers
	if entries == nil {
		entries = file.Servers
	}
	if entries == nil {
		return nil, errors.New(`no "mcpServers" object`)
	}
	var servers []Server
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		e := entries[name]
		if e.Disabled || e.Enabled != nil && !*e.Enabled {
			continue
		}
		server, err := e.server(name)
		if err != nil {
			return nil, fmt.Errorf("server %q: %w", name, err)
		}
		servers = append(servers, server)
	}
	return servers, nil
}

// syntaxError rewords the parser's error, which quotes the file and so its keys.
func syntaxError(err error) error {
	position := regexp.MustCompile(`line \d+, column \d+`).FindString(err.Error())
	switch strict, large := errors.AsType[*json.SyntaxError](err); {
	case large:
		return fmt.Errorf("not valid JSON at byte %d: a file this large may have no comments, trailing commas or deep nesting", strict.Offset)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("not valid JSON: it is empty or ends too soon")
	case strings.Contains(err.Error(), `invalid literal: "`):
		return fmt.Errorf("not valid JSON at %s: in a string, double each backslash and break no line", position)
	}
	return fmt.Errorf("not valid JSON at %s", position)
}

// An entry is a server as the various clients spell it.
type entry struct {
	Type, Transport             string
	Command, Cwd, EnvFile       string
	Args                        []scalar
	URL, ServerURL, HTTPURL     string
	Env, Headers                map[string]scalar
	Disabled, Elicitation       bool
	Enabled                     *bool
	IncludeTools                []string
	ExcludeTools, DisabledTools []string
}

func (e entry) server(name string) (Server, error) {
	switch kind := strings.ToLower(cmp.Or(e.Type, e.Transport)); {
	case kind != "" && kind != "stdio" && !strings.HasSuffix(kind, "http"):
		return Server{}, fmt.Errorf("the transport %q is not supported: use stdio or streamable HTTP", kind)
	case e.EnvFile != "":
		return Server{}, errors.New(`"envFile" is not supported: name the variables in "env"`)
	}
	var env expander
	server := Server{
		Name:    name,
		Command: env.expand(e.Command),
		Dir:     env.expand(e.Cwd),
		Env:     env.expandAll(e.Env),
		URL:     env.expand(cmp.Or(e.URL, e.ServerURL, e.HTTPURL)),
		Headers: env.expandAll(e.Headers),
		Only:    e.IncludeTools,
		Except:  slices.Concat(e.ExcludeTools, e.DisabledTools),

		Elicitation: e.Elicitation,
	}
	for _, arg := range e.Args {
		server.Args = append(server.Args, env.expand(string(arg)))
	}
	return server, cmp.Or(env.err, server.check())
}

// A scalar is a string, or a number or boolean written where one belongs.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	switch jsontext.Value(data).Kind() {
	case '0', 't', 'f':
		*s = scalar(data)
		return nil
	}
	return codec.Unmarshal(data, (*string)(s))
}

// Unlike os.Expand, this leaves alone a bare $, which passwords often hold.
var variable = regexp.MustCompile(`\$\{(?:env:)?([^}]*)\}`)

// An expander fills in variables and remembers those that are missing.
type expander struct{ err error }

func (e *expander) expand(text string) string {
	return variable.ReplaceAllStringFunc(text, func(reference string) string {
		name, fallback, hasFallback := strings.Cut(variable.FindStringSubmatch(reference)[1], ":-")
		value, ok := os.LookupEnv(name)
		if !ok && !hasFallback {
			e.err = errors.Join(e.err, fmt.Errorf("the environment variable %s is not set", name))
		}
		return cmp.Or(value, fallback)
	})
}

func (e *expander) expandAll(texts map[string]scalar) map[string]string {
	if len(texts) == 0 {
		return nil
	}
	expanded := make(map[string]string, len(texts))
	for name, text := range texts {
		expanded[name] = e.expand(string(text))
	}
	return expanded
}
