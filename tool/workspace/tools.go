package workspace

import (
	"context"
	"strings"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/embedded"
	"github.com/gyregraph/gyre/tool"
	"github.com/gyregraph/gyre/tool/sandbox"
)

// The names of the tools that change things, such as for asking for approval.
const (
	WriteTool   = "write_file"
	EditTool    = "edit_file"
	CommandTool = "run_command"
)

// Tools returns list_files, read_file, glob, grep, write_file and edit_file. The
// last two run in the order called, and show a diff if they need approval,
// as they always do to change a .env file in a directory.
func (w *Workspace) Tools() tool.Set {
	readOnly := tool.WithHints(tool.Hints{ReadOnly: true})
	return tool.Set{
		tool.WithState("list_files", "Lists a folder of the workspace.", w.listFiles, readOnly),
		tool.WithState("read_file", "Shows the lines of a text file, each after its number and a tab, or an image or a PDF.", w.readFile, readOnly),
		tool.WithState("glob", "Finds files by name. It leaves out what .gitignore does.", w.glob, readOnly),
		tool.WithState("grep", "Finds lines in files. It leaves out what .gitignore does.", w.grep, readOnly),
		rewriteTool[writeArgs](w, WriteTool, "Makes a file and its folders, or replaces one that you have read."),
		rewriteTool[editArgs](w, EditTool, "Replaces a piece of text in a file that you have read."),
	}
}

func rewriteTool[R rewrite](w *Workspace, name, description string) *tool.Tool {
	preview := func(_ context.Context, state any, args string) (string, error) {
		s, err := embedded.Find[FileState](state)
		if err != nil {
			return "", err
		}
		var r R
		if err := codec.Unmarshal([]byte(args), &r); err != nil {
			return "", err
		}
		c, err := w.plan(w.files(s), s, r)
		return c.diff(), err
	}
	changesEnv := func(_ context.Context, r R) bool { return w.isEnvFile(r.file()) }
	return tool.WithState(name, description, rewriteFile[R](w), tool.Approval("", changesEnv),
		tool.Ordered(), tool.Preview(preview), tool.WithHints(tool.Hints{Destructive: true}))
}

// Command returns the tool run_command, which runs shell commands in a sandbox.
// If that can't confine them, or leaves something at risk (see [sandbox.Local.AtRisk]),
// each needs approval. A command that a crash or a cancel cut off is reported to
// the model, and not run again.
//
// Command panics if the workspace has no directory.
func (w *Workspace) Command(box sandbox.Sandbox) *tool.Tool {
	if w.root == nil {
		panic("workspace: commands need a directory, and these files are in the thread")
	}
	run := func(ctx context.Context, args commandArgs) (tool.Result, error) { return w.runCommand(ctx, box, args) }
	description := "Runs a shell command at the top of the workspace, and gives its exit status and output. " +
		"It has no input, and nothing carries over to the next one but files."
	unconfined := box.Check()
	if unconfined == nil {
		description += " A sandbox may deny it the network, and files outside the workspace and $TMPDIR."
	}
	warning := func() string {
		if unconfined != nil {
			return "This command will not be fully confined: " + unconfined.Error()
		}
		names := w.atRisk(box)
		if len(names) == 0 {
			return ""
		}
		const listed = 5
		if len(names) > listed {
			names = append(names[:listed], "more like them")
		}
		return "This command can read and change the workspace's " + strings.Join(names, " and ") + "."
	}
	return tool.New(CommandTool, description, run,
		tool.Ordered(),
		tool.WithHints(tool.Hints{Destructive: true}),
		tool.Approval("", func(context.Context, commandArgs) bool { return warning() != "" }),
		tool.Preview(func(context.Context, any, string) (string, error) { return warning(), nil }))
}
