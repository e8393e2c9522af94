package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/jsonc"
)

// These commands put something in a thread's inbox, and run nothing themselves.

const takenWhen = `A run that holds the thread takes it at once, and a server wakes a thread that
it has run. Otherwise it waits for the next run, such as 'run --thread ID'.`

func (p Program) answerCommand() *cobra.Command {
	return p.onThreads(&cobra.Command{
		Use:     "answer ID [QUESTION=]ANSWER [QUESTION=ANSWER]…",
		Short:   "Answer a thread's question, even while it runs",
		Long:    "Store the answer to a thread's question.\n\n" + takenWhen,
		Example: "  $0 threads answer ID yes\n  $0 threads answer ID 'no too much'",
		Args:    cobra.MinimumNArgs(2),
	}, func(cmd *cobra.Command, db database, args []string) error {
		ctx := cmd.Context()
		head, err := loadCheckpoint(ctx, db, args[0], "")
		if err != nil {
			return err
		}
		waiting, err := db.waitsIn(ctx, args[0], head)
		if err != nil {
			return err
		}
		answers, err := parseAnswers(args[1:], waiting.Questions)
		if err != nil {
			return err
		}
		thread, err := db.inboxOf(args[0])
		if err != nil {
			return err
		}
		for _, a := range answers {
			if err := thread.Answer(ctx, a.question, a.value); err != nil {
				return err
			}
			newConsole(cmd.ErrOrStderr()).line(plain, "Answered %s.", a.question)
		}
		return nil
	})
}

func (p Program) signalCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "signal ID NAME [VALUE]",
		Short:   "Send a thread a named event, which is kept until a task receives it",
		Long:    "Store a signal for gyre.Receive. Its value is JSON or text. The thread need not exist yet.\n\n" + takenWhen,
		Example: `  $0 threads signal ID paid '{"amount": 5}' --key evt_123`,
		Args:    cobra.RangeArgs(2, 3),
	}
	key := keyFlag(cmd)
	return p.onThreads(cmd, func(cmd *cobra.Command, db database, args []string) error {
		id, name := args[0], args[1]
		value, err := signalValue(strings.Join(args[2:], ""))
		if err != nil {
			return err
		}
		thread, err := db.inboxOf(id)
		if err != nil {
			return err
		}
		if err := thread.Signal(cmd.Context(), name, value, gyre.IdempotencyKey(*key)); err != nil {
			return err
		}
		log := newConsole(cmd.ErrOrStderr())
		log.line(plain, "Sent %s to %s.", name, id)
		if _, err := loadCheckpoint(cmd.Context(), db, id, ""); errors.Is(err, gyre.ErrNotFound) {
			log.line(yellow, "There is no such thread yet, so the signal waits for it.")
		}
		return nil
	})
}

// signalValue reads text as JSON if it is or looks so. Faulty JSON is never taken for text.
func signalValue(text string) (any, error) {
	switch {
	case text == "":
		return json.RawMessage("null"), nil
	case !json.Valid([]byte(text)) && !looksLikeJSON(text):
		return text, nil
	}
	data, err := jsonc.Standardize([]byte(unfenced(text)))
	if err != nil {
		return nil, usagef("the value is not valid JSON: %s", brief(strings.TrimPrefix(err.Error(), "hujson: ")))
	}
	return json.RawMessage(data), nil
}

func (p Program) postCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "post ID INPUT",
		Short:             "Send a thread a message or an update, even while it runs",
		Long:              "Store an update that the thread applies between two steps. It is text or JSON, as for run.\n\n" + takenWhen,
		Example:           `  $0 threads post ID "Use staging."`,
		Args:              cobra.ExactArgs(2),
		ValidArgsFunction: p.completeThread,
	}
	var target sessionFlags
	p.graphFlag(cmd, &target.graph)
	key := keyFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if p.Graphs == nil {
			return usagef("a post is checked against the thread's graph, so send it with the program that has that")
		}
		err = p.withDatabase(cmd, false, func(db database) error {
			_, err := loadCheckpoint(cmd.Context(), db, args[0], "")
			return err
		})
		if err != nil {
			return err
		}
		target.thread = args[0]
		s, err := p.open(cmd, &target)
		if err != nil {
			return err
		}
		defer func() { err = cmp.Or(err, s.db.close()) }()
		update, err := parseInput(s.graph, strings.TrimSpace(args[1]))
		if err != nil {
			return err
		}
		if err := s.thread.Post(cmd.Context(), update, gyre.IdempotencyKey(*key)); err != nil {
			return err
		}
		newConsole(cmd.ErrOrStderr()).line(plain, "Posted to %s.", s.id)
		return nil
	}
	return cmd
}

func keyFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("key", "", "a `KEY` that makes it harmless to send the same thing again")
}

// inboxOf returns a thread that serves only for sending answers and signals,
// which are the same for every graph.
func (db database) inboxOf(id string) (*gyre.Thread[struct{}], error) {
	idle := func(context.Context, *struct{}) (gyre.Update, error) { return nil, nil }
	graph, err := gyre.New[struct{}]().AddNode("idle", idle).AddEdge(gyre.Start, "idle").Compile(gyre.WithSaver(db.Saver))
	if err != nil {
		return nil, err
	}
	return graph.Thread(id), nil
}
