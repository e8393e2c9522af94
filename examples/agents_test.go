package examples_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gyregraph/gyre/examples/internal/standin"
)

func react(t *testing.T, u *user) {
	for _, u := range u.offlineAndOnline(t, standin.Calculator) {
		u.run("What is 125 * 8 * 3?").is(
			"125 * 8 * 3 = 3000",
			"",
			"human: What is 125 * 8 * 3?",
			`ai calls calculator {"expression":"125 * 8 * 3"}`,
			"tool calculator: 3000",
			"ai: 125 * 8 * 3 = 3000",
			"model calls: 2")
		for question, answer := range map[string]string{
			"What's twelve times (3.5 plus 1)?":       "54",
			"Add 1,000 and 24, then divide by 8.":     "128",
			"-0.1 - 0.2":                              "-0.3",
			"123456789123456789 x 987654321987654321": "121932631356500531347203169112635269",
		} {
			u.run(question).has("= "+answer+"\n", "tool calculator: "+answer+"\n", "model calls: 2")
		}
		u.run("What is 1 + 1, and what is 2 * 3?").has("tool calculator: 2\ntool calculator: 6\n")
		u.run("What is 1 / 0?").has("I can't work out 1 / 0: division by zero.")
		u.run("Hello").has("found no sum", "model calls: 1")
	}
	u.run().has("= 3000").warns("rule-based stand-in")
	chooseModel(t, u)
}

// chooseModel checks which server a .env file leads to. Both are always local.
func chooseModel(t *testing.T, u *user) {
	openAI, deepSeek := openAIServer(t, "sk-open", standin.Calculator), openAIServer(t, "sk-deep", standin.Calculator)
	u = u.with("OPENAI_BASE_URL="+openAI, "DEEPSEEK_BASE_URL="+deepSeek)

	u.save(".env", "\ufeffDEEPSEEK_API_KEY= # none\r\nOPENAI_API_KEY=sk-open\r\nOPENAI_MODEL=tiny\r\n")
	u.run().has("= 3000").warns("Using the model tiny.")
	u.save(".env", "OPENAI_API_KEY=sk-open\nDEEPSEEK_API_KEY=sk-deep\n")
	u.run().has("= 3000").warns("Using the model deepseek")
	u.save(".env", "OPENAI_API_KEY='sk-open\n")
	u.exits(1).warns(".env: line 1")

	// The environment wins, and a refused key is an error and no cause for the stand-in.
	u = u.with("OPENAI_API_KEY=sk-wrong")
	u.save(".env", "OPENAI_API_KEY=sk-open\n")
	if r := u.exits(1).is().warns("key"); strings.Contains(r.stderr, "sk-wrong") {
		t.Errorf("the key is in the error: %s", r.stderr)
	}

	u.env = []string{"OPENAI_BASE_URL=" + openAIServer(t, "", standin.Calculator)}
	u.with().run().has("= 3000").warns("Using the model")
}

func prebuilt(t *testing.T, u *user) {
	for _, u := range u.offlineAndOnline(t, standin.Weather) {
		u.run().has(`weather {"city":"Paris"}`, `{"celsius":8}`, `calculator {"expression":"8 * 3"}`, "= 24\n")
		for question, of := range map[string]func(int) int{
			"What's the weather in New York? Multiply the temperature by 7.": func(c int) int { return c * 7 },
			"Subtract the temperature in Ulaanbaatar from 100":               func(c int) int { return 100 - c },
			"What is 3 times Lima's temperature?":                            func(c int) int { return 3 * c },
		} {
			r := u.run(question)
			_, result, _ := strings.Cut(r.stdout, `{"celsius":`)
			var celsius int
			if _, err := fmt.Sscanf(result, "%d}", &celsius); err != nil {
				t.Fatalf("no temperature in\n%s", r.stdout)
			}
			r.has(fmt.Sprintf("tool calculator: %d\n", of(celsius)))
		}
		u.run("How warm is it in Paris?").has("ai: It is 8 °C in Paris.\n")
	}
}

func claude(t *testing.T, u *user) {
	u.run().has(`add {"a":3,"b":4}`, `multiply {"a":7,"b":6}`, "= 42\n").warns("ANTHROPIC_API_KEY")
	u.with("ANTHROPIC_API_KEY=sk-ant", "ANTHROPIC_BASE_URL="+anthropicServer(t, "sk-ant")).
		run("What is 9 over 4?").has(`divide {"a":9,"b":4}`, "tool divide: 2.25\n", "ai: It is 2.25.")
}

func extract(t *testing.T, u *user) {
	for _, u := range u.offlineAndOnline(t, standin.Contact) {
		u.run().is(`name: "Ada Lovelace"`, `company: "Analytical Engines"`, `email: "ada@example.com"`, `phone: "+44 20 7946 0958"`)
		u.run("Grace Hopper, grace@example.org").is(`name: "Grace Hopper"`, `company: ""`, `email: "grace@example.org"`, `phone: ""`)
	}
}

func support(t *testing.T, u *user) {
	for _, u := range u.offlineAndOnline(t, standin.Shop) {
		u.run("I want to return something").is("What is the number of your order?")
		u.run("It is #1003").has("Pack the mug", "R-1003")
		u.run().is("Order 1002, a teapot for $25, is on its way.")
		u.run("Can I send it back?").has("order 1002 is on its way, so it can't be returned")
		u.run("Where is order 77?").has("there is no order 77")
		u.run("Do you sell kettles?").is("The kettle costs $40, with 12 in stock.")

		u.run("Refund order 1001").has("Waiting for approval: refund", "1001")
		u.exits(1, "Never mind").warns("waits for an answer from the role")
		u.run("waiting").has("acme/customer", "1001")
		u.run("globex/staff: waiting").is("Nothing waits.")
		u.exits(1, "globex/staff: approve").warns("nothing is waiting")
		u.exits(1, "acme/customer: approve").warns("role")
		u.run("reject").has("rejected")
		u.run("Where is order 1001?").has("is delivered")
		u.run("I want my money back").has("Waiting for approval: refund", "1001")
		u.run("approve").is("Refunded $40 for order 1001.")
		u.exits(1, "approve").warns("nothing is waiting")
		u.run("Refund it again").has("Waiting for approval")
		u.run("approve").has("refunded already")

		u.run("Refund order 1003").is("Refunded $8 for order 1003.")
		u.run("Where is order 1004?").has("there is no order 1004")
		u.run("globex/customer: Where is order 1001?").has("there is no order 1001")
		u.run("globex/customer: Refund order 2001").has("Waiting for approval")
		u.run("waiting").is("Nothing waits.")
		u.run("globex/staff: approve").is("Refunded $120 for order 2001.")

		u.run("Let me talk to a person").is("A person will take over from here. Your ticket is number 1.")
	}
}

func search(t *testing.T, u *user) {
	u.run("How do channels work?").has(`[web_search {"query":"How do channels work?"}]`, "A channel carries").warns("TAVILY_API_KEY")
	u.run("otters").has(`I found nothing on "otters".`)
	u = u.with("TAVILY_API_KEY=tvly-1", "TAVILY_BASE_URL="+tavilyServer(t, "tvly-1"))
	for _, u := range u.offlineAndOnline(t, standin.Searcher) {
		u.run("otters").has("All about otters. (https://example.com/found)")
	}
}

func team(_ *testing.T, u *user) {
	summary := "An agent is a model that calls tools in a loop. (https://example.com/agents)\n"
	u.run("agents").has("# researcher\n", "It stops when", "# summarizer\n"+summary, "# reviewer\nApproved", "# lead\n"+summary)
	u.run("otters").has("# researcher\nI found nothing", "# reviewer\nNot approved")
}

func mcp(t *testing.T, u *user) {
	for _, u := range u.offlineAndOnline(t, standin.Calculator) {
		u.run().has("MCP tools: [calculator]", "tool calculator: 18446744073709551616\n")
		u.run("1 / 0").has("I can't work out 1 / 0: division by zero.")
	}
	u = u.with("MCP_CONFIG=mcp.json")
	u.exits(1).warns("mcp.json")
	u.save("mcp.json", fmt.Sprintf(`{"mcpServers": {"maths": {"command": %q, "args": ["--serve"]}}}`, u.program))
	u.run("6 * 7").has("MCP tools: [maths_calculator]", "6 * 7 = 42")
}
