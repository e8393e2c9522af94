package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/threadlog"
	"github.com/gyregraph/gyre/internal/uid"
	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/store"
)

// sessionFlags say which thread of which graph to work on.
type sessionFlags struct {
	graph, thread string
	settings      []string
}

func (p Program) sessionFlags(cmd *cobra.Command) *sessionFlags {
	f := &sessionFlags{}
	p.graphFlag(cmd, &f.graph)
	databaseFlag(cmd.Flags())
	cmd.Flags().StringVarP(&f.thread, "thread", "t", "", "the `ID` of a thread to go on with, or to create (default a new one)")
	cmd.Flags().StringArrayVar(&f.settings, "set", nil, "a setting for gyre.Setting, as `NAME=VALUE` with text or JSON; may be repeated")
	_ = cmd.RegisterFlagCompletionFunc("thread", p.completeThread)
	return f
}

// A session is one thread, as run and chat work on it.
type session struct {
	db       database
	graph    *graph
	id       string
	thread   *gyre.Thread[json.RawMessage]
	settings map[string]any
	again    string // the command that goes on with the thread
}

// open finds the graph and the thread. The caller closes the session's db.
func (p Program) open(cmd *cobra.Command, f *sessionFlags) (_ *session, err error) {
	s := &session{id: cmp.Or(f.thread, uid.Ordered())}
	if err := threadlog.CheckThreadID(s.id); err != nil || f.thread == "" && cmd.Flags().Changed("thread") {
		return nil, usagef("--thread: %w", threadlog.CheckThreadID(f.thread))
	}
	if s.settings, err = parseSettings(f.settings); err != nil {
		return nil, err
	}
	graphs, err := p.load(cmd.Context())
	if err != nil {
		return nil, err
	}
	if f.graph != "" || f.thread == "" { // otherwise the thread may know
		if s.graph, err = pick(graphs, f.graph); err != nil {
			return nil, err
		}
		graphs = []gyre.Hostable{s.graph}
	}
	if s.db, err = openDatabase(cmd, graphs, true); err != nil {
		return nil, err
	}
	if err := s.attach(cmd.Context(), graphs); err != nil {
		return nil, errors.Join(err, s.db.close())
	}
	s.again = commandFor(cmd, s.id)
	return s, nil
}

// attach picks the thread's graph and gives it the database.
func (s *session) attach(ctx context.Context, graphs []gyre.Hostable) error {
	entry, err := s.db.listing(ctx, s.id)
	if err != nil {
		return err
	}
	if entry.Graph != "" && !slices.Contains(namesOf(graphs), entry.Graph) {
		return usagef("thread %s belongs to the graph %q", s.id, entry.Graph)
	}
	if s.graph, err = pick(graphs, entry.Graph); err != nil {
		return err
	}
	if s.graph, err = s.graph.With(gyre.WithSaver(s.db.Saver)); err != nil {
		return err
	}
	s.thread = s.graph.Thread(s.id)
	return nil
}

func parseSettings(flags []string) (map[string]any, error) {
	settings := map[string]any{}
	for _, flag := range flags {
		name, text, ok := strings.Cut(flag, "=")
		if !ok || name == "" {
			return nil, usagef("--set takes NAME=VALUE")
		}
		if settings[name] = text; json.Valid([]byte(text)) {
			settings[name] = json.RawMessage(text)
		}
	}
	return settings, nil
}

// turn runs the thread until it ends, pauses or fails, or until show fails.
// The state is that at the end or the pause.
func (s *session) turn(ctx context.Context, in input, show func(gyre.Event) error, options ...gyre.RunOption) (state json.RawMessage, err error) {
	ctx = gyre.WithSettings(ctx, s.settings)
	_, hasStore := store.FromContext(ctx)
	if served, ok := s.db.Saver.(server.Database); ok && !hasStore {
		ctx = store.NewContext(ctx, served.Store())
	}
	options = append(options, gyre.Events(gyre.DefaultEvents|gyre.SubgraphEvents))
	for event, failure := range s.thread.Stream(ctx, in, options...) {
		if result, ok := event.Data.(gyre.Result[json.RawMessage]); ok {
			state = result.State
		} else if err = failure; err == nil {
			err = show(event)
		}
		if err != nil {
			break
		}
	}
	if _, paused := errors.AsType[*gyre.Paused](err); err != nil && !paused && ctx.Err() != nil {
		err = errInterrupted
	}
	if isUsage(err) || errors.Is(err, gyre.ErrBusy) { // nothing ran
		return nil, err
	}
	if failure := s.db.list(context.WithoutCancel(ctx), s.id, s.graph.Name(), statusAfter(err)); failure != nil {
		return nil, fmt.Errorf("the run is saved, but listing its thread for the studio failed: %w", failure)
	}
	return state, err
}

// commandFor repeats the command for a thread, without its input or any password.
func commandFor(cmd *cobra.Command, thread string) string {
	words := []string{cmd.CommandPath()}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		switch value := flag.Value.String(); {
		case slices.Contains([]string{"thread", "input", "text", "answer", "drop-questions"}, flag.Name):
		case flag.Value.Type() == "bool":
			words = append(words, strings.TrimSuffix("--"+flag.Name+"="+value, "=true"))
		case flag.Name == "set", isURL(value):
			words = append(words, "--"+flag.Name, "…")
		default:
			words = append(words, "--"+flag.Name, shellWord(value))
		}
	})
	return strings.Join(append(words, "--thread", shellWord(thread)), " ")
}

func shellWord(text string) string {
	if regexp.MustCompile(`^[\w./:@+-]+$`).MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
