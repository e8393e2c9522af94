package rig

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

// A laggard pauses before each read, as a goroutine does on a busy machine.
type laggard struct{ io.ReadCloser }

func (l laggard) Read(p []byte) (int, error) {
	time.Sleep(50 * time.Millisecond)
	return l.ReadCloser.Read(p)
}

func TestAQuickResponseIsNotCutOff(t *testing.T) {
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(w, r.Body)
		_ = http.NewResponseController(w).Flush()
		time.Sleep(200 * time.Millisecond)
		_, _ = io.WriteString(w, " and the rest")
	}))
	defer backend.Close()
	proxy := RoundRobin(backend.Listener.Addr().String())
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r = r.Clone(r.Context())
		r.Body = laggard{r.Body}
		proxy.ServeHTTP(w, r)
	}))
	defer front.Close()

	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, front.URL, strings.NewReader("the start"))
	if err != nil {
		t.Fatal(err)
	}
	response, err := front.Client().Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if text, err := io.ReadAll(response.Body); err != nil || string(text) != "the start and the rest" {
		t.Errorf("got %q, %v", text, err)
	}
}
