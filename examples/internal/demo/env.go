package demo

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gyregraph/gyre/internal/dotenv"
)

// loadEnv sets the variables in a file that the environment does not have yet.
func loadEnv(path string) error {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	variables, err := parseEnv(data)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	for name, value := range variables {
		if _, set := os.LookupEnv(name); set {
			continue
		}
		if err := os.Setenv(name, value); err != nil {
			return fmt.Errorf("%s: %s: %w", path, name, err)
		}
	}
	return nil
}

var (
	lineEnd = regexp.MustCompile(`\r\n?|\n`)
	setting = regexp.MustCompile(`^(DEEPSEEK|OPENAI|ANTHROPIC|TAVILY)_(API_KEY|BASE_URL|MODEL)$`)
	stray   = regexp.MustCompile(`[^!-~]|["'` + "`]|[,;]$")
)

// parseEnv reads the text of a .env file. Its errors quote no value, since any
// may be a key.
func parseEnv(data []byte) (map[string]string, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	if err != nil {
		return nil, err
	}
	file, err := dotenv.Parse(lineEnd.ReplaceAllString(string(data), "\n"))
	if err != nil {
		return nil, err
	}
	variables := make(map[string]string)
	for name, value := range file.Values {
		if upper := strings.ToUpper(name); setting.MatchString(upper) {
			// The parser leaves a comment in after an empty value, or if there are two.
			value, _, _ = strings.Cut(" "+value, " #")
			name, value = upper, strings.TrimSpace(value)
			if stray.MatchString(value) {
				return nil, fmt.Errorf("the value of %s has a space, a quote or another stray character", name)
			}
			if other, twice := variables[name]; twice && other != value {
				return nil, fmt.Errorf("%s is set twice, in different cases", name)
			}
		}
		variables[name] = value
	}
	return variables, nil
}
