import { Unplug, Workflow } from "lucide-preact";
import { getCaller, listAssistants } from "../api/client";
import { keyProblem } from "../api/http";
import type { Assistant } from "../api/types";
import { claimDrafts } from "../model/drafts";
import { assistants as known, slugOf } from "../model/graph";
import { href, route, toGraph } from "../model/route";
import { Empty } from "./common/Empty";
import { useLoad } from "./hooks";
import { KeyPrompt } from "./KeyPrompt";
import { Evaluations } from "./pages/Evaluations";
import { Waiting } from "./pages/Waiting";
import { Sidebar } from "./sidebar/Sidebar";
import { Workspace } from "./Workspace";

export function App() {
  return keyProblem.value ? <KeyPrompt wrong={keyProblem.value === "wrong"} /> : <Studio />;
}

/** No form is shown until it is known whose drafts the tab holds. */
async function connect() {
  const [caller, assistants] = await Promise.all([getCaller(), listAssistants()]);
  claimDrafts(caller.identity);
  known.value = assistants;
  return assistants;
}

function Studio() {
  const { data: assistants, error, retry } = useLoad(connect, []);
  if (error) {
    return (
      <Empty icon={Unplug} title="Couldn't load the graphs" text={error}>
        <button onClick={retry}>Try again</button>
      </Empty>
    );
  }
  if (!assistants) return null;
  const [first] = assistants;
  if (!first) return <Empty icon={Workflow} title="No graphs" text="Give the server a graph, and it shows up here." />;

  const { graph } = route.value;
  const assistant = graph ? assistants.find((one) => slugOf(one) === graph) : first;
  if (!assistant) {
    return (
      <Empty icon={Workflow} title="No such graph" text={`This server has no graph named “${graph ?? ""}”.`}>
        <a href={href(toGraph())}>See the graphs that it has</a>
      </Empty>
    );
  }
  return (
    <div class="studio">
      <Sidebar assistants={assistants} assistant={assistant} />
      <Page key={assistant.assistant_id} assistant={assistant} />
    </div>
  );
}

function Page({ assistant }: { assistant: Assistant }) {
  if (route.value.page === "waiting") return <Waiting />;
  if (route.value.page === "evaluations") return <Evaluations graph={assistant.graph_id} />;
  return <Workspace assistant={assistant} />;
}
