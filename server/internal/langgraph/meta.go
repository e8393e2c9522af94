package langgraph

func (a *API) metaRoutes() []route {
	return []route{
		public(op("GET /ok", "Check that the process is alive", (*call).ok)),
		public(op("GET /ready", "Check that the database answers and the server is not shutting down", (*call).ready)),
		public(op("GET /info", "List the server's features", (*call).info)),
		op("GET /openapi.json", "Describe this API", (*call).openAPI),
	}
}

type health struct {
	OK bool `json:"ok"`
}

func (*call) ok(*none) (health, error) { return health{true}, nil }

func (c *call) ready(*none) (health, error) {
	err := c.Runs.Ready(c.ctx)
	return health{err == nil}, err
}

type info struct {
	Context string          `json:"context"`
	Flags   map[string]bool `json:"flags"`
}

func (*call) info(*none) (info, error) {
	return info{"go", map[string]bool{"assistants": true, "crons": true, "langsmith": false, "strict_resume": true}}, nil
}
