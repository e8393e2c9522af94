package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/threadlog"
)

type runFlags struct {
	file              string
	answers           []string
	text, json, quiet bool
	dropQuestions     bool
}

func (p Program) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [INPUT]",
		Short: "Run a graph and print its state",
		Long: `Run a graph on a thread, with progress on standard error and the last state
as JSON on standard output.

The input is an argument, a file or standard input. It is JSON, or text for the
graph's conversation or its one text field. With no input, --thread goes on
where that thread paused, failed or was interrupted.

Exit codes: 0 done, 1 failed, 2 bad arguments or input, 3 paused, 130 interrupted.`,
		Example: `  $0 run "What is 2 + 3?"
  $0 run '{"topic": "cats"}'
  $0 run --input order.json --json
  $0 run --thread ID --answer yes`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var f runFlags
	target := p.sessionFlags(cmd)
	cmd.Flags().StringVarP(&f.file, "input", "i", "", "read the input from a `FILE`")
	cmd.Flags().BoolVar(&f.text, "text", false, "take the input as text even if it looks like JSON")
	cmd.Flags().StringArrayVarP(&f.answers, "answer", "a", nil, "the `ANSWER` to the thread's question, or ID=ANSWER for each of several")
	cmd.Flags().BoolVar(&f.dropQuestions, "drop-questions", false, "take new input although the thread's questions wait for answers")
	cmd.Flags().BoolVar(&f.json, "json", false, "print events as lines of JSON, the last with the outcome")
	cmd.Flags().BoolVarP(&f.quiet, "quiet", "q", false, "show no progress")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if len(f.answers) > 0 && (target.thread == "" || len(args) > 0 || f.file != "") {
			return usagef("--answer needs --thread, and no input")
		}
		text, err := f.read(cmd.InOrStdin(), args)
		if err != nil {
			return err
		}
		s, err := p.open(cmd, target)
		if err != nil {
			return err
		}
		defer func() { err = cmp.Or(err, s.db.close()) }()
		in, answers, err := f.request(cmd, s, text)
		if err != nil {
			return err
		}
		return f.run(cmd, s, in, answers)
	}
	return cmd
}

// read returns the input as it was given. Input that was named must not be empty.
func (f runFlags) read(stdin io.Reader, args []string) (text string, err error) {
	_, typed := terminalOf(stdin)
	switch {
	case len(args) > 0 && f.file != "":
		return "", usagef("give the input as an argument or with --input, not both")
	case len(args) > 0 && args[0] != "-":
		text = args[0]
	case len(args) > 0 || f.file != "":
		text, err = readText(cmp.Or(f.file, "-"), stdin, maxInput)
	case typed || len(f.answers) > 0:
		return "", nil
	default:
		text, err = readText("-", stdin, maxInput)
		return strings.TrimSpace(text), err
	}
	if text = strings.TrimSpace(text); text == "" && err == nil {
		err = usagef("the input is empty")
	}
	return text, err
}

// request turns what was given into a new turn, or into answers that continue the thread.
func (f runFlags) request(cmd *cobra.Command, s *session, text string) (in input, answers []gyre.RunOption, err error) {
	switch {
	case text == "" && cmd.Flags().Changed("thread"):
		head, err := s.thread.State(cmd.Context())
		if err != nil {
			return nil, nil, err
		}
		if head.ID == "" {
			return nil, nil, usagef("there is no thread %q to continue: give input to start it", s.id)
		}
		parsed, err := parseAnswers(f.answers, head.Questions)
		for _, a := range parsed {
			answers = append(answers, a.option())
		}
		return nil, answers, err
	case text == "":
		err = usagef("give the input as an argument, with --input or on standard input ('{}' is an empty one)")
	case f.text:
		in, err = textInput(s.graph, text)
	case strings.EqualFold(filepath.Ext(f.file), ".json"):
		in, err = jsonInput(s.graph, text)
	default:
		in, err = parseInput(s.graph, text)
	}
	if err == nil && !f.dropQuestions {
		err = s.checkNoQuestions(cmd.Context())
	}
	return in, nil, err
}

// checkNoQuestions keeps an answer that was given as input from dropping its question.
func (s *session) checkNoQuestions(ctx context.Context) error {
	head, err := threadlog.Load(ctx, s.db.Saver, s.id, "")
	if err != nil {
		return err
	}
	waiting, err := s.db.waitsIn(ctx, s.id, head)
	if err == nil && len(waiting.Questions) > 0 {
		err = usagef("a question waits on this thread: answer it with --answer, or add --drop-questions to start a new turn")
	}
	return err
}

func (f runFlags) run(cmd *cobra.Command, s *session, in input, answers []gyre.RunOption) error {
	ctx, stop := untilSignal(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	out, log := cmd.OutOrStdout(), newConsole(cmd.ErrOrStderr())
	show := func(gyre.Event) error { return nil }
	switch {
	case f.json:
		if err := printJSON(out, eventLine{Event: "start", Graph: s.graph.Name(), Thread: s.id}, false); err != nil {
			return err
		}
		show = func(event gyre.Event) error {
			if line, ok := lineFor(event); ok {
				return printJSON(out, line, false)
			}
			return nil
		}
	case !f.quiet:
		log.line(dim, "Thread %s", s.id)
		show = (&progress{replies: log, log: log, nodes: true}).show
	}

	state, err := s.turn(ctx, in, show, answers...)
	log.endLine()
	switch {
	case f.json:
		return cmp.Or(printJSON(out, lastLine(s.id, state, err), false), s.explain(log, err))
	case err == nil:
		return printJSON(out, state, true)
	}
	return s.explain(log, err)
}

// explain says why a run did not end, and how to go on.
func (s *session) explain(log *console, err error) error {
	if err == nil || isUsage(err) || errors.Is(err, gyre.ErrBusy) {
		return err
	}
	var answers string
	if paused, ok := errors.AsType[*gyre.Paused](err); ok {
		showPause(log, paused)
		for _, q := range paused.Questions {
			readQuestion(q).show(log)
			if answers += " --answer "; len(paused.Questions) > 1 {
				answers += q.ID + "="
			}
			answers += "ANSWER"
		}
	} else {
		showStop(log, err)
	}
	log.line(plain, "To continue: %s%s", s.again, answers)
	return reported{err}
}

func showPause(log *console, paused *gyre.Paused) {
	switch {
	case len(paused.Questions) > 0:
	case len(paused.Signals) > 0:
		log.line(yellow, "Waiting for the signal %q, which 'threads signal' sends.", paused.Signals[0].Name)
	case !paused.Due.IsZero():
		log.line(yellow, "Sleeping until %s.", localTime(paused.Due))
	case len(paused.Next) > 0:
		log.line(yellow, "Paused before %s.", strings.Join(paused.Next, ", "))
	default:
		log.line(yellow, "Paused.")
	}
}

func showStop(log *console, err error) {
	if errors.Is(err, errInterrupted) {
		log.line(yellow, "Interrupted.")
	} else {
		log.failure(err)
	}
}
