// Package reword changes the text of an error, such as to take a secret out.
package reword

// Error returns an error that says text and wraps cause.
func Error(text string, cause error) error { return reworded{text, cause} }

type reworded struct {
	text  string
	cause error
}

func (e reworded) Error() string { return e.text }
func (e reworded) Unwrap() error { return e.cause }
