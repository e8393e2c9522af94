package testenv

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"
)

// ModelFile returns the path of a file in the folder named by GYRE_TEST_MODELS:
// "chat.gguf", "embedder.gguf", or a chat template.
func ModelFile(t testing.TB, name string) string {
	t.Helper()
	folder := os.Getenv("GYRE_TEST_MODELS")
	path := filepath.Join(folder, name)
	if _, err := os.Stat(path); folder == "" || err != nil {
		Missing(t, "the file "+name, "set GYRE_TEST_MODELS to its folder, or "+runServices)
	}
	return path
}

// Llama runs llama.cpp's server with one of the model files until the test ends,
// and returns its URL. It has one thread, and listens on loopback.
func Llama(t testing.TB, model string, args ...string) string {
	t.Helper()
	program := Program(t, "llama-server")
	port := strconv.Itoa(freePort(t))
	logFile := filepath.Join(t.TempDir(), "llama.log")
	args = append(args,
		"--model", ModelFile(t, model), "--host", "127.0.0.1", "--port", port, "--log-file", logFile,
		"--threads", "1", "--parallel", "1", "--offline", "--no-ui", "--no-warmup")
	server := exec.CommandContext(t.Context(), program, args...)
	server.Env = append(os.Environ(), "OMP_NUM_THREADS=1", "MKL_NUM_THREADS=1")
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		_ = server.Wait() // it is killed when the test ends
		close(exited)
	}()
	t.Cleanup(func() { <-exited })

	url := "http://127.0.0.1:" + port
	for !isHealthy(url) {
		select {
		case <-exited:
			log, _ := os.ReadFile(logFile)
			t.Fatalf("llama-server did not start:\n%s", log)
		case <-time.After(20 * time.Millisecond):
		}
	}
	return url
}

func freePort(t testing.TB) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

func isHealthy(url string) bool {
	res, err := http.Get(url + "/health")
	if err != nil {
		return false
	}
	res.Body.Close()
	return res.StatusCode == http.StatusOK
}
