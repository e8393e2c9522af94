// Package a2a serves each graph as an agent in A2A 1.0, over JSON-RPC at /a2a/{graph}.
//
// A context is a conversation, and a task is one turn of it: a run with input, and
// the runs that continue it. Tasks are read from those runs and stored nowhere
// else, so they outlast a restart and any process can serve them.
package a2a

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/server/internal/bridge"
)

const cardPath = "/.well-known/agent-card.json"

// Serve is the option that adds the protocol to a server.
func Serve() server.Option {
	return server.Mount(server.Protocol{
		Paths:  []string{"/a2a/{graph}", "/a2a/{graph}/{$}", "/a2a/{graph}" + cardPath},
		Serve:  serve,
		Refuse: refuse,
	})
}

func refuse(refusal *server.Refusal) any {
	if refusal.Status == http.StatusUnsupportedMediaType {
		const contentTypeNotSupported = -32005
		return bridge.RPCError(contentTypeNotSupported, refusal.Message)
	}
	return bridge.RefuseRPC(refusal)
}

func serve(w http.ResponseWriter, r *http.Request, client *server.Client) error {
	graph, err := client.Graph(r.PathValue("graph"))
	if err != nil {
		return err
	}
	if strings.HasSuffix(r.Pattern, cardPath) {
		return serveCard(w, r, &graph)
	}
	if err := bridge.Only(http.MethodPost, w, r); err != nil {
		return err
	}
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "" && !strings.HasSuffix(kind, "json") {
		return &server.Refusal{Status: http.StatusUnsupportedMediaType, Message: "the body must be application/json"}
	}
	// With this, a stream that can't begin gets a plain error, and not one inside an event.
	r = r.Clone(r.Context())
	r.Header.Add("Accept", "application/json")
	h := &handler{client: client, graph: &graph, version: r.Header.Get("A2A-Version")}
	a2asrv.NewJSONRPCHandler(h, a2asrv.WithTransportKeepAlive(8*time.Second), a2asrv.WithTransportPanicHandler(h.recovered)).ServeHTTP(w, r)
	return nil
}

func serveCard(w http.ResponseWriter, r *http.Request, graph *server.Graph) error {
	if err := bridge.Only(http.MethodGet, w, r); err != nil {
		return err
	}
	modes := []string{"application/json"}
	if graph.Chat {
		modes = []string{"text/plain", "application/json"}
	}
	card := sdk.AgentCard{
		Name:                graph.Name,
		Description:         graph.Description,
		Version:             "1",
		SupportedInterfaces: []*sdk.AgentInterface{sdk.NewAgentInterface(addressOf(r), sdk.TransportProtocolJSONRPC)},
		Capabilities:        sdk.AgentCapabilities{Streaming: true},
		DefaultInputModes:   modes,
		DefaultOutputModes:  modes,
		Skills:              []sdk.AgentSkill{{ID: graph.Name, Name: graph.Name, Description: graph.Description, Tags: []string{graph.Name}}},
	}
	if strings.HasPrefix(r.Header.Get("Authorization"), "Bearer ") { // what opened the card opens the rest
		card.SecuritySchemes = sdk.NamedSecuritySchemes{"bearer": sdk.HTTPAuthSecurityScheme{Scheme: "Bearer"}}
		card.SecurityRequirements = sdk.SecurityRequirementsOptions{{"bearer": {}}}
	}
	data, err := json.Marshal(card)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "private, max-age=60")
	w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(data)))
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	return nil
}

// addressOf returns the agent's address as the client that asks for its card
// reaches it. Only that client is told, so a forged header misleads nobody else.
func addressOf(r *http.Request) string {
	forwarded := func(name string) string {
		first, _, _ := strings.Cut(r.Header.Get(name), ",")
		return strings.TrimSpace(first)
	}
	scheme := "http"
	if r.TLS != nil || forwarded("X-Forwarded-Proto") == "https" {
		scheme = "https"
	}
	path := r.URL.EscapedPath()
	if whole, err := url.ParseRequestURI(r.RequestURI); err == nil { // it has what http.StripPrefix took
		path = whole.EscapedPath()
	}
	return scheme + "://" + cmp.Or(forwarded("X-Forwarded-Host"), r.Host) + strings.TrimSuffix(path, cardPath)
}

var errorsByStatus = map[int]error{
	http.StatusBadRequest:          sdk.ErrInvalidParams,
	http.StatusUnprocessableEntity: sdk.ErrInvalidParams,
	http.StatusConflict:            sdk.ErrUnsupportedOperation,
	http.StatusForbidden:           sdk.ErrUnauthorized,
	http.StatusNotFound:            sdk.ErrTaskNotFound,
	http.StatusInternalServerError: sdk.ErrInternalError,
}

// explain turns an error into one of the protocol's.
func (h *handler) explain(ctx context.Context, err error) error {
	if _, own := errors.AsType[*sdk.Error](err); own || err == nil {
		return err
	}
	refusal := h.client.Explain(ctx, err)
	return sdk.NewError(cmp.Or(errorsByStatus[refusal.Status], sdk.ErrServerError), refusal.Message)
}
