package studio_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gyregraph/gyre/server/studio"
)

func request(method, path, etag string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(method, path, nil), httptest.NewRecorder()
	r.Header.Set("If-None-Match", etag)
	studio.Handler().ServeHTTP(w, r)
	return w
}

func TestFilesAreServedUnderThePolicy(t *testing.T) {
	for path, kind := range map[string]string{
		"/":                    "text/html",
		"/assets/studio.js":    "javascript",
		"/assets/style.css":    "text/css",
		"/assets/icon.svg":     "image/svg+xml",
		"/assets/licenses.txt": "text/plain",
	} {
		w := request(http.MethodGet, path, "")
		if got := w.Header().Get("Content-Type"); w.Code != http.StatusOK || !strings.Contains(got, kind) {
			t.Errorf("%s: status %d and type %q, want %s", path, w.Code, got, kind)
		}
		if policy := w.Header().Get("Content-Security-Policy"); !strings.Contains(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s: the policy is %q", path, policy)
		}
		if again := request(http.MethodGet, path, w.Header().Get("ETag")); again.Code != http.StatusNotModified {
			t.Errorf("%s: status %d for a cached copy", path, again.Code)
		}
	}
}

func TestNothingElseIsServed(t *testing.T) {
	for _, path := range []string{"/assets/", "/assets/none.js", "/assets/..%2Findex.html", "/web/package.json"} {
		if w := request(http.MethodGet, path, ""); w.Code != http.StatusNotFound {
			t.Errorf("%s: status %d", path, w.Code)
		}
	}
	if w := request(http.MethodPost, "/", ""); w.Code != http.StatusMethodNotAllowed {
		t.Errorf("POST: status %d", w.Code)
	}
}
