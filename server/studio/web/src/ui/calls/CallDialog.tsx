import { useState } from "preact/hooks";
import type { JsonObject } from "../../api/json";
import { getCall, type ModelRequest, type WholeCall } from "../../api/workbench";
import { count } from "../../model/format";
import { go } from "../../model/route";
import { Alert } from "../common/Alert";
import { Dialog } from "../common/Dialog";
import { Fold } from "../common/Fold";
import { JsonTree } from "../common/JsonTree";
import { LongText } from "../common/portions";
import { Tabs } from "../common/Tabs";
import { useLoad } from "../hooks";
import { RawMessage, Reply } from "./Reply";
import { TryAgain } from "./TryAgain";

export function CallDialog({ thread, id }: { thread: string; id: string }) {
  const { data: call, error } = useLoad(() => getCall(thread, id), [thread, id]);
  const title = call ? [call.path, call.kind === "model" && call.name].filter(Boolean).join(" · ") : "Call";
  return (
    <Dialog title={title} class="wide" onClose={() => go({ call: undefined })}>
      <Alert text={error} />
      {call &&
        (typeof call.request === "string" ? (
          <div class="columns">
            <section class="stack" aria-label="Arguments">
              <h3>Arguments</h3>
              <p class="raw code">
                <LongText text={call.request} />
              </p>
            </section>
            <Reply title="Result" call={call} />
          </div>
        ) : (
          <ModelCall draftName={`try:${thread}:${id}`} call={call} request={call.request} />
        ))}
    </Dialog>
  );
}

function ModelCall({ draftName, call, request }: { draftName: string; call: WholeCall; request: ModelRequest }) {
  const [tab, setTab] = useState("Request");
  const tabs = <Tabs label="Request" tabs={["Request", "JSON", "Edit and try"]} current={tab} onChange={setTab} />;
  const recorded = <Reply title="Recorded reply" call={call} />;
  if (tab === "Edit and try") {
    return <TryAgain draftName={draftName} model={call.name} request={request} tabs={tabs} recorded={recorded} />;
  }
  return (
    <div class="columns">
      <section class="stack" aria-label="Request">
        {tabs}
        {tab === "JSON" ? <JsonTree value={request as unknown as JsonObject} /> : <RequestView request={request} />}
      </section>
      {recorded}
    </div>
  );
}

/** How many of a request's last messages are shown at first. */
const newest = 20;

function RequestView({ request: { system, tools = [], messages, ...settings } }: { request: ModelRequest }) {
  const [limit, setLimit] = useState(newest);
  return (
    <>
      {system && <RawMessage message={{ type: "instructions", content: system }} />}
      {tools.length > 0 && (
        <Fold summary={count(tools.length, "tool")}>
          <JsonTree value={tools} />
        </Fold>
      )}
      {Object.keys(settings).length > 0 && <JsonTree value={settings} depth={0} />}
      {messages.length > limit && (
        <button class="link" onClick={() => setLimit(limit * 4)}>
          Show more of {count(messages.length - limit, "earlier message")}
        </button>
      )}
      {messages.slice(-limit).map((message) => (
        <RawMessage message={message} />
      ))}
    </>
  );
}
