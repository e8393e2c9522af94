package workspace

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/tool"
	"github.com/gyregraph/gyre/tool/sandbox"
)

const (
	defaultTimeout = 2 * time.Minute
	maxTimeout     = time.Hour
	keptOutput     = 256 << 10 // bytes at each end
)

type commandArgs struct {
	Command string `json:"command"`
	Timeout uint32 `json:"timeout_seconds,omitempty" jsonschema:"By default 120, and at most 3600."`
}

const cutOff = "this command was cut off before its result was saved, and was not run again. " +
	"It may have done all, some or none of its work: check before you repeat it."

func (w *Workspace) runCommand(ctx context.Context, box sandbox.Sandbox, args commandArgs) (tool.Result, error) {
	first, err := firstAttempt(ctx)
	if err != nil {
		return tool.Result{}, tool.Fatal(err)
	}
	if !first {
		return tool.Failure(cutOff), nil
	}
	timeout := min(cmp.Or(time.Duration(args.Timeout)*time.Second, defaultTimeout), maxTimeout)
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	out := &output{report: func(text string) { tool.Progress(ctx, text) }}
	atRisk := w.atRisk(box)
	status, err := box.Run(limited, sandbox.Command{Script: args.Command, Dir: w.dir, Output: out})
	text := w.setAsideNewEnv(box, atRisk) + out.finish()
	switch {
	case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
		return tool.Result{Text: fmt.Sprintf("Stopped after %v.\n%s", timeout, text), IsError: true}, nil
	case err != nil:
		return tool.Result{}, err
	}
	// The status comes first, since a long result is shown from its start.
	return tool.Result{Text: fmt.Sprintf("Exit status %d.\n%s", status, text), IsError: status != 0}, nil
}

// firstAttempt stores in the thread that this call has begun, and reports
// whether it had not before.
func firstAttempt(ctx context.Context) (bool, error) {
	first := false
	_, _, err := gyre.Once(ctx, "started", func(context.Context) (bool, gyre.Update, error) {
		first = true
		return true, nil, nil
	})
	return first, err
}

// An output keeps the start and the end of what a command prints, and reports
// the start as it comes, in whole lines.
type output struct {
	report   func(string)
	head     strings.Builder
	reported int // bytes of head
	tail     []byte
	total    int
}

func (o *output) Write(p []byte) (int, error) {
	o.total += len(p)
	fits := min(len(p), keptOutput-o.head.Len())
	o.head.Write(p[:fits])
	if bytes.IndexByte(p[:fits], '\n') >= 0 {
		o.reportUpTo(strings.LastIndexByte(o.head.String(), '\n') + 1)
	}
	o.tail = append(o.tail, p[fits:]...)
	if len(o.tail) > 2*keptOutput {
		o.tail = append(o.tail[:0], o.tail[len(o.tail)-keptOutput:]...)
	}
	return len(p), nil
}

func (o *output) reportUpTo(end int) {
	if end > o.reported {
		o.report(hideKeys(strings.ToValidUTF8(o.head.String()[o.reported:end], "\uFFFD")))
		o.reported = end
	}
}

func (o *output) finish() string {
	o.reportUpTo(o.head.Len())
	tail := o.tail[max(len(o.tail)-keptOutput, 0):]
	gap := ""
	if lost := o.total - o.head.Len() - len(tail); lost > 0 {
		gap = fmt.Sprintf("\n[%d bytes are left out here.]\n", lost)
	}
	return hideKeys(o.head.String() + gap + string(tail))
}
