// Package testenv finds the services that some tests need. A test whose
// service is absent is skipped, or fails if GYRE_REQUIRE_SERVICES is 1.
// The script .ci/services installs and starts them all.
package testenv

import (
	"os"
	"os/exec"
	"testing"
)

// Missing ends a test for want of something, such as "Node.js". It says how to
// get it with the remedy, such as "run npm ci".
func Missing(t testing.TB, what, remedy string) {
	t.Helper()
	stop := t.Skipf
	if os.Getenv("GYRE_REQUIRE_SERVICES") == "1" {
		stop = t.Fatalf
	}
	stop("this test needs %s: %s", what, remedy)
}

const runServices = `run eval "$(.ci/services start)"`

// Program returns the path of a program on PATH that .ci/services installs.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name, "put it on PATH, or "+runServices)
	}
	return path
}

// Temporal returns the path of the Temporal command, which has a development server.
func Temporal(t testing.TB) string {
	t.Helper()
	return Program(t, "temporal")
}

// Firefox returns the path of the browser named by GYRE_TEST_FIREFOX, or else of firefox-esr.
func Firefox(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("GYRE_TEST_FIREFOX"); path != "" {
		return path
	}
	return Program(t, "firefox-esr")
}

// Chromium returns the path of the browser named by GYRE_TEST_CHROMIUM, or else of chromium.
func Chromium(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("GYRE_TEST_CHROMIUM"); path != "" {
		return path
	}
	return Program(t, "chromium")
}
