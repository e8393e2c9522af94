package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/gyregraph/gyre/internal/dotenv"
)

// envErr is why .env could not be loaded. It stops every command.
var envErr error

func init() {
	envErr = loadEnv(".env")
	if envErr != nil {
		// Said at once, since main may fail for want of a key before any command runs.
		newConsole(os.Stderr).failure(envErr)
	}
}

func loadEnv(path string) error {
	// Python's virtual environments are often folders of this name.
	if info, err := os.Stat(path); err != nil || info.IsDir() {
		return nil
	}
	text, err := readText(path, nil, maxEnv)
	if err != nil {
		return err
	}
	file, err := dotenv.Parse(text)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	for _, name := range file.Incomplete {
		if _, set := os.LookupEnv(name); !set {
			return fmt.Errorf("%s: the value of %s has a $ before a name that no earlier line sets: put the value in single quotes", path, name)
		}
	}
	for name, value := range file.Values {
		if _, set := os.LookupEnv(name); !set {
			err = errors.Join(err, os.Setenv(name, value))
		}
	}
	return err
}
