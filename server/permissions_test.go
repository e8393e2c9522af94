package server_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/server/a2a"
	"github.com/gyregraph/gyre/server/agui"
	"github.com/gyregraph/gyre/server/mcp"
)

const everything = server.Read | server.Answer | server.Write | server.Delete | server.Signal | server.Edit

// roles has the role of each identity that has one.
var roles = map[string]server.Role{
	"acme/reader":    {Name: "reader", Over: "acme/", May: server.Read},
	"acme/staff":     {Name: "staff", Over: "acme/", May: server.Answer},
	"acme/writer":    {Name: "writer", Over: "acme/", May: server.Write},
	"acme/deleter":   {Name: "deleter", Over: "acme/", May: server.Delete},
	"acme/signaller": {Name: "signaller", Over: "acme/", May: server.Signal},
	"acme/editor":    {Name: "editor", Over: "acme/", May: server.Edit | server.Write},
	"globex/staff":   {Name: "staff", Over: "globex/", May: everything},
	"auditor":        {Over: server.Everyone, May: server.Read},
	"admin":          {Over: server.Everyone, May: server.Edit | server.Write},
	"developer":      {Name: "developer", May: server.Edit | server.Signal},
}

const operatorKey = "the-operators-key"

// startDesk starts a server that has a key, users and roles.
func startDesk(t *testing.T, location string, graphs []gyre.Hostable, options ...server.Option) *site {
	findRole := func(_ context.Context, identity string) (server.Role, error) { return roles[identity], nil }
	options = append(options, server.Key(operatorKey), server.Authenticate(byHeader), server.Roles(findRole))
	return start(t, location, graphs, options...)
}

func (s *site) as(identity string) client { return s.with("User", identity) }
func (s *site) operator() client          { return s.with("X-Api-Key", operatorKey) }

// A kindOfCaller has some rights on the threads of acme/customer.
type kindOfCaller struct {
	identity string
	may      server.Right
}

const (
	nobody   = ""
	operator = "the operator"
	customer = "acme/customer"
)

var kindsOfCaller = []kindOfCaller{
	{nobody, 0},
	{"acme/neighbour", 0},
	{"globex/staff", 0},
	{"developer", 0},
	{"auditor", server.Read},
	{"acme/reader", server.Read},
	{"acme/staff", server.Read | server.Answer},
	{"acme/writer", server.Read | server.Write},
	{"acme/deleter", server.Read | server.Delete},
	{"acme/signaller", server.Read | server.Signal},
	{"acme/editor", server.Read | server.Write | server.Edit},
	{"admin", server.Read | server.Write | server.Edit},
	{customer, server.Read | server.Answer | server.Write | server.Delete},
	{operator, everything},
}

func (k kindOfCaller) of(s *site) client {
	switch k.identity {
	case nobody:
		return s.client
	case operator:
		return s.operator()
	}
	return s.as(k.identity)
}

// A rule gives the status with which a caller is refused, or zero.
type rule func(kindOfCaller) int

func anyone(kindOfCaller) int   { return 0 }
func signedIn(kindOfCaller) int { return 0 } // everyone but nobody, whom only [anyone] admits

func needs(right server.Right) rule {
	return func(k kindOfCaller) int {
		switch {
		case k.may == 0:
			return http.StatusNotFound
		case k.may&right == 0:
			return http.StatusForbidden
		}
		return 0
	}
}

// onlyOwner is for what no role reaches.
func onlyOwner(k kindOfCaller) int {
	if k.identity == customer {
		return 0
	}
	return http.StatusNotFound
}

// ownerOrOperator is for what would outlast a role.
func ownerOrOperator(k kindOfCaller) int {
	if k.identity == customer || k.identity == operator {
		return 0
	}
	return needs(0)(k)
}

// A permission says who may make a request about the things of acme/customer.
type permission struct {
	rule rule
	body string
	// public needs no identity. lists shows the thread to all who may read it. holds is in every success.
	public, lists bool
	holds         string
	// lacks says that what the request names is missing, which only a caller who is let in is told.
	lacks string
}

const (
	newTurn  = `{"assistant_id": "asker", "input": {}}`
	schedule = `{"assistant_id": "asker", "input": {}, "schedule": "0 0 1 1 *"}`
	item     = `{"namespace": ["notes"], "key": "k"`
)

var reads = permission{rule: needs(server.Read)}

// permissions has a line for each route. What follows a space tells several requests to one route apart.
var permissions = map[string]permission{
	"GET /ok":           {rule: anyone, public: true},
	"GET /ready":        {rule: anyone, public: true},
	"GET /info":         {rule: anyone, public: true},
	"GET /openapi.json": {rule: signedIn},

	"POST /assistants":                                     {rule: signedIn, body: `{"graph_id": "asker"}`},
	"POST /assistants/search":                              {rule: signedIn},
	"POST /assistants/count":                               {rule: signedIn},
	"GET /assistants/{assistant_id}":                       {rule: onlyOwner},
	"PATCH /assistants/{assistant_id}":                     {rule: onlyOwner, body: `{"name": "x"}`},
	"DELETE /assistants/{assistant_id}":                    {rule: onlyOwner},
	"POST /assistants/{assistant_id}/versions":             {rule: onlyOwner},
	"POST /assistants/{assistant_id}/latest":               {rule: onlyOwner, body: `{"version": 1}`},
	"GET /assistants/{assistant_id}/graph":                 {rule: onlyOwner},
	"GET /assistants/{assistant_id}/topology":              {rule: onlyOwner},
	"GET /assistants/{assistant_id}/schemas":               {rule: onlyOwner},
	"GET /assistants/{assistant_id}/subgraphs":             {rule: onlyOwner},
	"GET /assistants/{assistant_id}/subgraphs/{namespace}": {rule: onlyOwner},

	"POST /threads":                  {rule: signedIn},
	"POST /threads/search":           {rule: signedIn, body: `{"ids": ["{thread_id}"]}`, lists: true},
	"POST /threads/find":             {rule: signedIn, body: `{"ids": ["{thread_id}"]}`, lists: true},
	"POST /threads/count":            {rule: signedIn},
	"POST /threads/prune":            {rule: signedIn, body: `{"thread_ids": ["{thread_id}"]}`},
	"POST /threads/waiting":          {rule: holdsStaff, body: `{"role": "staff"}`},
	"GET /threads/{thread_id}":       reads,
	"PATCH /threads/{thread_id}":     {rule: needs(server.Write), body: `{"metadata": {"a": 1}}`},
	"DELETE /threads/{thread_id}":    {rule: needs(server.Delete)},
	"POST /threads/{thread_id}/copy": {rule: copies},

	"GET /threads/{thread_id}/state":                            reads,
	"GET /threads/{thread_id}/state/{checkpoint_id}":            reads,
	"POST /threads/{thread_id}/state/checkpoint":                reads,
	"POST /threads/{thread_id}/state":                           {rule: needs(server.Edit), body: `{"values": {"label": "x"}}`},
	"GET /threads/{thread_id}/attachments/{attachment_id}":      {rule: needs(server.Read), lacks: "attachment"},
	"GET /threads/{thread_id}/history":                          reads,
	"POST /threads/{thread_id}/history":                         reads,
	"GET /threads/{thread_id}/trace/{checkpoint_id}":            reads,
	"GET /threads/{thread_id}/trace/{checkpoint_id}/{inner_id}": reads,

	"POST /threads/{thread_id}/answers": {rule: needs(server.Answer), body: `{"interrupt_id": "{interrupt_id}", "response": "yes"}`},
	"POST /threads/{thread_id}/posts":   {rule: needs(server.Write), body: `{"values": {"label": "x"}}`},
	"POST /threads/{thread_id}/signals": {rule: needs(server.Signal), body: `{"name": "paid"}`},

	"POST /threads/{thread_id}/runs":                 {rule: needs(server.Write), body: newTurn},
	"POST /threads/{thread_id}/runs answering":       {rule: needs(server.Answer), body: `{"assistant_id": "asker", "command": {"resume": "yes"}}`},
	"POST /threads/{thread_id}/runs going to a node": {rule: needs(server.Edit), body: `{"assistant_id": "asker", "command": {"goto": "1"}}`},
	"POST /threads/{thread_id}/runs/wait":            {rule: needs(server.Write), body: newTurn},
	"POST /threads/{thread_id}/runs/stream":          {rule: needs(server.Write), body: newTurn},
	"GET /threads/{thread_id}/runs":                  reads,
	"GET /threads/{thread_id}/runs/{run_id}":         reads,
	"DELETE /threads/{thread_id}/runs/{run_id}":      {rule: needs(server.Delete)},
	"GET /threads/{thread_id}/runs/{run_id}/join":    reads,
	"GET /threads/{thread_id}/runs/{run_id}/stream":  reads,
	"POST /threads/{thread_id}/runs/{run_id}/cancel": {rule: needs(server.Write)},
	"GET /runs/{run_id}/stream":                      reads,
	"GET /threads/{thread_id}/stream":                reads,
	"POST /runs":                                     {rule: signedIn, body: newTurn},
	"POST /runs/wait":                                {rule: signedIn, body: newTurn},
	"POST /runs/stream":                              {rule: signedIn, body: newTurn},
	"POST /runs/batch":                               {rule: signedIn, body: "[" + newTurn + "]"},
	"POST /runs/cancel":                              {rule: needs(server.Write), body: `{"thread_id": "{thread_id}", "run_ids": ["{run_id}"]}`},

	"GET /threads/{thread_id}/stream/events":  reads,
	"POST /threads/{thread_id}/stream/events": {rule: needs(server.Read), body: `{"channels": ["values"]}`},
	"POST /threads/{thread_id}/commands":      command(server.Read, "state.get", `{}`),
	"POST /threads/{thread_id}/commands to answer": command(server.Answer, "input.respond",
		`{"interrupt_id": "{interrupt_id}", "response": "yes"}`),
	"POST /threads/{thread_id}/commands to fork": command(server.Write, "run.start",
		`{"assistant_id": "asker", "input": {}, "config": {"configurable": {"checkpoint_id": "{checkpoint_id}"}}}`),

	"POST /runs/crons":                     {rule: signedIn, body: schedule},
	"POST /threads/{thread_id}/runs/crons": {rule: ownerOrOperator, body: schedule},
	"POST /runs/crons/search":              {rule: signedIn},
	"POST /runs/crons/count":               {rule: signedIn},
	"PATCH /runs/crons/{cron_id}":          {rule: onlyOwner, body: `{"enabled": false}`},
	"DELETE /runs/crons/{cron_id}":         {rule: onlyOwner},

	"PUT /store/items":         {rule: signedIn, body: item + `, "value": {}}`},
	"GET /store/items":         {rule: signedIn},
	"DELETE /store/items":      {rule: signedIn, body: item + `}`},
	"POST /store/items/search": {rule: signedIn},
	"POST /store/namespaces":   {rule: signedIn},

	"GET /threads/{thread_id}/calls":           {rule: inspectsThread},
	"GET /threads/{thread_id}/calls/{call_id}": {rule: inspectsThread, lacks: `call \"1\" not found`},
	"GET /caller":               {rule: signedIn},
	"GET /models":               {rule: inspects},
	"POST /models/try":          {rule: inspects, body: `{"request": {"messages": ["hello"]}}`, lacks: "has 0 to try"},
	"GET /evaluations":          {rule: inspects},
	"POST /evaluations/results": {rule: inspects, body: `{"name": "any"}`, lacks: `\"any\" not found`},

	// These lines say who gets in. The table of deeds says what they may do there.
	"POST /mcp": {rule: signedIn, holds: `"result"`,
		body: `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "asker", "arguments": {}}}`},
	"GET /a2a/asker/.well-known/agent-card.json": {rule: signedIn},
	"POST /a2a/asker":   {rule: signedIn, body: `{"jsonrpc": "2.0", "id": 1, "method": "ListTasks", "params": {}}`, holds: `"result"`},
	"POST /ag-ui/asker": {rule: signedIn, body: `{"threadId": "{thread_id}", "runId": "1", "messages": []}`, holds: "RUN_FINISHED"},
}

func command(right server.Right, method, params string) permission {
	return permission{rule: needs(right), body: fmt.Sprintf(`{"id": 1, "method": %q, "params": %s}`, method, params)}
}

// inspects is for the tools of those who develop the graphs.
func inspects(k kindOfCaller) int {
	if k.identity == operator || k.identity == "admin" {
		return 0
	}
	return http.StatusForbidden
}

func inspectsThread(k kindOfCaller) int { return cmp.Or(needs(server.Read)(k), inspects(k)) }

func holdsStaff(k kindOfCaller) int {
	if k.identity == operator || roles[k.identity].Name == "staff" {
		return 0
	}
	return http.StatusForbidden
}

// copies refuses the customer too, since the thread is in mid-turn.
func copies(k kindOfCaller) int {
	if k.identity == customer {
		return http.StatusForbidden
	}
	return ownerOrOperator(k)
}

// marker is in the customer's thread.
const marker = "the customer's words"

// furnish gives the customer a thread that asks, an assistant and a cron, and returns what fills in their ids.
func furnish(s *site) *strings.Replacer {
	c := s.as(customer)
	thread := c.thread()
	run := c.run(thread, `{"assistant_id": "asker", "input": {"label": "`+marker+`"}}`)
	c.ok("GET "+run+"/join", "")
	head := c.ok("GET "+thread+"/state", "")
	return strings.NewReplacer(
		"{thread_id}", strings.TrimPrefix(thread, "/threads/"),
		"{run_id}", strings.TrimPrefix(run, thread+"/runs/"),
		"{checkpoint_id}", head.text("checkpoint.checkpoint_id"),
		"{inner_id}", head.text("checkpoint.checkpoint_id"),
		"{interrupt_id}", head.text("interrupts.0.id"),
		"{assistant_id}", c.ok("POST /assistants", `{"graph_id": "outer"}`).text("assistant_id"),
		"{cron_id}", c.ok("POST /runs/crons", schedule).text("cron_id"),
		"{namespace}", "1",
		"{call_id}", "1",
		"{identity}", "acme%2Fcustomer",
		"GET /store/items", "GET /store/items?namespace=notes&key=k",
	)
}

// attempt makes a request, and reads the answer unless that would never end.
func attempt(c client, route, body string) (status int, text string) {
	c = c.with("Content-Type", "application/json").with("Accept", "application/json, text/event-stream").with("A2A-Version", "1.0")
	endless := strings.HasSuffix(route, "/stream/events") || strings.HasSuffix(route, "/stream") && !strings.Contains(route, "/runs/")
	if endless && strings.HasPrefix(route, "GET") && strings.HasSuffix(route, "/events") {
		c = c.with("Connection", "Upgrade").with("Upgrade", "websocket")
		c = c.with("Sec-WebSocket-Version", "13").with("Sec-WebSocket-Key", "dGhlIHNhbXBsZSBub25jZQ==")
	}
	response := must(c.send(route, body))
	defer response.Body.Close()
	if endless && response.StatusCode < 300 {
		return http.StatusOK, ""
	}
	text = string(must(io.ReadAll(response.Body)))
	if strings.HasSuffix(route, "/commands") && strings.Contains(text, "takes a role") {
		return http.StatusForbidden, text
	}
	return response.StatusCode, text
}

func TestEveryRouteAsEachKindOfCaller(t *testing.T) {
	t.Parallel()
	asker := chain("asker", func(ctx context.Context, _ *notes) (string, error) { return gyre.Interrupt[string](ctx, "ok?") })
	outer := must(gyre.New[notes]().AddSubgraph("1", asker[0]).AddEdge(gyre.Start, "1").Compile(gyre.WithName("outer")))
	s := startDesk(t, newFile(t), append(asker, outer), server.WithLimits(server.Limits{UserRate: 100_000}), mcp.Serve(), a2a.Serve(), agui.Serve())
	for path, operations := range s.operator().ok("GET /openapi.json", "").get("paths").(map[string]any) {
		for method := range operations.(map[string]any) {
			if route := strings.ToUpper(method) + " " + path; permissions[route].rule == nil {
				t.Errorf("the table lacks %s", route)
			}
		}
	}

	for name, p := range permissions {
		words := strings.Fields(name)
		route := words[0] + " " + words[1]
		ids := furnish(s)
		for _, caller := range kindsOfCaller {
			want := p.rule(caller)
			if caller.identity == nobody && !p.public {
				want = http.StatusUnauthorized
			}
			status, text := attempt(caller.of(s), ids.Replace(route), ids.Replace(p.body))
			succeeded := status < 300 && !strings.Contains(text, `"type":"error"`) && strings.Contains(text, p.holds)
			succeeded = succeeded || p.lacks != "" && strings.Contains(text, p.lacks)
			if succeeded != (want == 0) || want != 0 && status != want {
				t.Errorf("%s as %q: got %d %.200s, want the refusal %d", name, caller.identity, status, text, want)
			}
			if caller.may == 0 && strings.Contains(text, marker) {
				t.Errorf("%s shows the thread to %q", name, caller.identity)
			}
			if listed := strings.Contains(text, ids.Replace("{thread_id}")); p.lists && listed != (caller.may != 0) {
				t.Errorf("%s as %q: got %.200s", name, caller.identity, text)
			}
			if route == "POST /threads/prune" && strings.Contains(text, `"pruned_count":1`) != (caller.may&server.Delete != 0) {
				t.Errorf("%s as %q: got %s", name, caller.identity, text)
			}
			changes := p.rule(kindOfCaller{identity: "someone"}) != 0 || route == "POST /threads/prune"
			if succeeded && changes && words[0] != "GET" {
				ids = furnish(s)
			}
		}
	}
}
