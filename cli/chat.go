package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/textinput"
)

func (p Program) chatCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "chat",
		Short: "Talk to a graph",
		Long: `Talk to the graph. Replies stream to standard output, and all else goes to
standard error. When the graph has a question, the next line answers it.
A line that you enter during a run steers it: the model reads it at its next call.

Ctrl-C stops a reply, and /continue takes a stopped run up again.
Ctrl-D or /exit leaves, and --thread comes back.`,
		Example: `  $0 chat
  $0 chat --thread ID
  echo "Hello" | $0 chat > reply.txt`,
		Args: cobra.NoArgs,
	}
	target := p.sessionFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		s, err := p.open(cmd, target)
		if err != nil {
			return err
		}
		defer func() { err = cmp.Or(err, s.db.close()) }()
		if _, err := textinput.Value(s.graph.InputSchema(), ""); err != nil {
			return usagef("use the run command: graph %q %w", s.graph.Name(), err)
		}
		ctx, stop := untilSignal(cmd.Context(), syscall.SIGTERM)
		defer stop()
		c := &conversation{session: s, progress: progress{replies: newConsole(cmd.OutOrStdout()), log: newConsole(cmd.ErrOrStderr())}}
		c.prompt, c.keyboard = newPrompter(cmd.InOrStdin(), cmd.ErrOrStderr())
		c.interactive = c.keyboard != nil
		if err = c.hold(ctx); c.stored {
			c.note(dim, "To continue: %s", s.again)
		}
		return err
	}
	return cmd
}

type conversation struct {
	*session
	progress
	prompt      prompter
	keyboard    *keyboard    // nil in a pipe, where each line waits for its turn
	leaves      bool         // the person asked to during a run
	interactive bool         // a person can put things right, so a failure ends nothing
	stored      bool         // the thread exists
	paused      *gyre.Paused // what it waits for
}

// hold takes turns until the person leaves.
func (c *conversation) hold(ctx context.Context) error {
	if err := c.recall(ctx); err != nil {
		return err
	}
	for {
		err := c.exchange(ctx)
		switch {
		case errors.Is(err, errLeft) && c.paused != nil:
			return reported{c.paused}
		case errors.Is(err, errLeft):
			return nil
		case err == nil:
			continue
		}
		c.endLine()
		showStop(c.log, err)
		if !c.interactive || ctx.Err() != nil || c.replies.err != nil {
			return reported{err}
		}
		if !isUsage(err) {
			c.note(dim, "Enter /continue to go on from there, or a new message.")
		}
	}
}

// recall shows where an earlier conversation stands.
func (c *conversation) recall(ctx context.Context) error {
	head, err := c.thread.State(ctx)
	if err != nil {
		return err
	}
	c.stored = head.ID != ""
	if len(head.Questions) > 0 || !head.Due.IsZero() {
		c.paused = &gyre.Paused{Questions: head.Questions, Next: head.Next, Due: head.Due}
	}
	if !c.interactive {
		return nil
	}
	c.note(bold, "Talking to %s. Ctrl-C stops a reply, and Ctrl-D leaves.", c.graph.Name())
	c.note(dim, "To come back: %s", c.again) // said now, since a kill leaves no last word
	for _, m := range messagesIn(head.State).KeepLast(4) {
		switch {
		case m.Role == chat.RoleUser:
			c.note(dim, "> %s", brief(m.Text()))
		case m.Role == chat.RoleAssistant && m.Text() != "":
			c.note(dim, "%s", brief(m.Text()))
		}
		for _, call := range m.ToolCalls {
			c.note(dim, "%s %s", call.Name, brief(call.Args))
		}
	}
	if c.paused == nil && len(head.Next) > 0 {
		c.note(yellow, "The last run stopped before %s. Enter /continue to go on from there.", strings.Join(head.Next, ", "))
	}
	return nil
}

// exchange does the next thing: answers, a sleep or a message, and the run after it.
func (c *conversation) exchange(ctx context.Context) error {
	if c.leaves {
		return errLeft
	}
	if c.paused != nil && len(c.paused.Questions) > 0 {
		return c.answer(ctx)
	}
	if c.paused != nil && !c.paused.Due.IsZero() {
		return c.run(ctx, nil)
	}
	line, err := c.read(ctx, "> ")
	if err != nil {
		return err
	}
	if line == "/continue" {
		if !c.stored {
			return usagef("there is nothing to continue yet")
		}
		return c.run(ctx, nil)
	}
	in, err := textInput(c.graph, line)
	if err != nil {
		return err
	}
	return c.run(ctx, in)
}

var errLeft = errors.New("the person left")

// read returns the next line that is not empty.
func (c *conversation) read(ctx context.Context, prompt string) (line string, err error) {
	for line == "" && err == nil {
		line, err = c.prompt(ctx, prompt)
		line = strings.TrimSpace(line)
	}
	if errors.Is(err, io.EOF) || isExit(line) {
		return "", errLeft
	}
	c.interactive = c.interactive && err == nil // the terminal is gone
	return line, err
}

// answer asks the first waiting question, and stores the answer at once.
func (c *conversation) answer(ctx context.Context) error {
	q := readQuestion(c.paused.Questions[0])
	q.show(c.log)
	line, err := c.read(ctx, "? ")
	if err != nil {
		return err
	}
	answer, err := q.answer(line)
	if err != nil {
		return err
	}
	if err = c.run(ctx, nil, answer.option()); errors.Is(err, gyre.ErrNoQuestion) {
		c.note(yellow, "That question no longer waits, so the answer was not used.")
		return c.run(ctx, nil)
	}
	return err
}

// run takes one turn, which Ctrl-C ends. It first sleeps if the thread does.
func (c *conversation) run(ctx context.Context, in input, answers ...gyre.RunOption) error {
	ctx, stop := untilSignal(ctx, os.Interrupt)
	defer stop()
	before := c.paused
	if c.paused = nil; before != nil && len(before.Questions) == 0 {
		select {
		case <-time.After(time.Until(before.Due)):
		case <-ctx.Done():
			return errInterrupted
		}
	}
	clear(c.shown)
	state, err := c.steeredTurn(ctx, in, answers...)
	c.endLine()
	c.stored = c.stored || !isUsage(err)
	if paused, ok := errors.AsType[*gyre.Paused](err); ok {
		showPause(c.log, paused)
		if c.paused = paused; len(paused.Questions) == 0 && paused.Due.IsZero() {
			c.note(dim, "Enter /continue to go on.")
		}
		return nil
	}
	if err != nil {
		if len(answers) > 0 && (errors.Is(err, gyre.ErrBusy) || errors.Is(err, gyre.ErrInput)) {
			c.paused = before // the question still waits
		}
		return err
	}
	c.conclude(state)
	showTotals(c.log, state)
	return c.replies.err
}

// steeredTurn runs the thread until it has also read all that was typed meanwhile.
func (c *conversation) steeredTurn(ctx context.Context, in input, options ...gyre.RunOption) (json.RawMessage, error) {
	for {
		stop := c.steer(ctx)
		state, err := c.turn(ctx, in, c.show, options...)
		typed := stop()
		c.leaves = c.leaves || typed.leaves
		for _, refusal := range typed.refused {
			c.note(red, "A line that you entered was not sent: %v", refusal)
		}
		if err != nil || !typed.posted {
			return state, err
		}
		// The last line may have come just too late.
		in = nil
		options = []gyre.RunOption{gyre.Wake()}
	}
}

// conclude shows a run's result, unless that was streamed.
func (c *conversation) conclude(state json.RawMessage) {
	last := messagesIn(state).Last()
	switch {
	case last.Role == "" && len(c.shown) == 0:
		c.replies.line(plain, "%s", describe(state))
	case last.Role != chat.RoleUser && last.Text() != "" && !c.shown[last.ID]:
		c.replies.line(plain, "%s", last.Text())
	}
}

// messagesIn returns the conversation in a state, if it has one.
func messagesIn(state json.RawMessage) chat.Messages {
	var s struct {
		Messages chat.Messages `json:"messages"`
	}
	if codec.Unmarshal(state, &s) != nil {
		return nil
	}
	return s.Messages
}
