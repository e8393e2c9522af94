package cli

import (
	"bytes"
	"context"
	"io"
	"strings"
	"sync"

	"github.com/gyregraph/gyre/internal/textinput"
)

// A keyboard shares what a person types between the prompt and a run that they
// steer. A read of a terminal can't be called off, so it is left for whoever reads next.
// One goroutine uses it at a time.
type keyboard struct {
	in      io.Reader
	reading chan keys // nil unless a read is under way
	typed   bytes.Buffer
	err     error // which ended the input
}

// keys is the result of one read.
type keys struct {
	data []byte
	err  error
}

// Read serves the prompt.
func (k *keyboard) Read(p []byte) (int, error) {
	for k.typed.Len() == 0 && k.err == nil {
		k.fill(nil)
	}
	if k.typed.Len() == 0 {
		return 0, k.err
	}
	return k.typed.Read(p)
}

// nextLine returns a whole line, unless stop is closed or the input ends first.
func (k *keyboard) nextLine(stop <-chan struct{}) (string, bool) {
	for !bytes.ContainsRune(k.typed.Bytes(), '\n') {
		if k.err != nil || !k.fill(stop) {
			return "", false
		}
	}
	line, _ := k.typed.ReadString('\n')
	return strings.TrimSpace(line), true
}

// fill waits for more keys, and reports false if stop is closed first.
func (k *keyboard) fill(stop <-chan struct{}) bool {
	if k.reading == nil {
		k.reading = make(chan keys, 1)
		go func(result chan<- keys) {
			data := make([]byte, 4096)
			n, err := k.in.Read(data)
			result <- keys{data[:n], err}
		}(k.reading)
	}
	select {
	case read := <-k.reading:
		k.reading = nil
		k.typed.Write(read.data)
		k.err = read.err
		return true
	case <-stop:
		return false
	}
}

// A steering is what a person typed during one run.
type steering struct {
	posted  bool
	leaves  bool
	refused []error
}

// steer posts each line that is typed as a message, until stop is called. Only a
// conversation can be steered: in another graph the text would replace the input.
func (c *conversation) steer(ctx context.Context) (stop func() steering) {
	var result steering
	if c.keyboard == nil || !textinput.HasType(c.graph.InputSchema().Properties["messages"], "array") {
		return func() steering { return result }
	}
	stopped := make(chan struct{})
	var reader sync.WaitGroup
	reader.Go(func() {
		for !result.leaves {
			line, ok := c.keyboard.nextLine(stopped)
			switch {
			case !ok:
				return
			case isExit(line):
				result.leaves = true
			case line != "" && line != "/continue":
				result.note(c.post(ctx, line))
			}
		}
	})
	return func() steering {
		close(stopped)
		reader.Wait()
		return result
	}
}

func (s *steering) note(err error) {
	if err != nil {
		s.refused = append(s.refused, err)
		return
	}
	s.posted = true
}

func (c *conversation) post(ctx context.Context, line string) error {
	message, err := textInput(c.graph, line)
	if err != nil {
		return err
	}
	return c.thread.Post(context.WithoutCancel(ctx), message) // Ctrl-C stops the reply, not what was entered
}

func isExit(line string) bool { return line == "/exit" || line == "/quit" }
