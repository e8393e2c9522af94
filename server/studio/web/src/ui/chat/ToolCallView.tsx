import { Ban, Check, LoaderCircle, Wrench, X } from "lucide-preact";
import { asText } from "../../api/json";
import type { Message, ToolCall } from "../../api/types";
import { shorten } from "../../model/format";
import { contentOf } from "../../model/messages";
import type { Activity } from "../../model/progress";
import { Fold } from "../common/Fold";
import { JsonTree } from "../common/JsonTree";

/** A tool call, and what has become of it. */
export interface CallState {
  call: ToolCall;
  result?: Message;
  activity?: Activity;
}

const unfinishedWords = { not_run: "Not run", interrupted: "Interrupted, so it may have run" };

const outputOf = ({ content }: Message) => contentOf(content).text || content;

export function ToolCallView({ call, result, activity }: CallState) {
  const args = result?.args ?? activity?.args ?? call.args;
  const summary = (
    <>
      <Wrench />
      <strong>{call.name}</strong>
      <span class="preview">{shorten(asText(args), 200)}</span>
      {result?.args !== undefined && <span class="pill interrupted">edited</span>}
      {result ? <Result result={result} /> : activity && <Running activity={activity} />}
    </>
  );
  return (
    <Fold class="call" summary={summary}>
      <h3>Arguments</h3>
      <JsonTree value={args} depth={2} />
      {result?.args !== undefined && <h3>The model asked for</h3>}
      {result?.args !== undefined && <JsonTree value={call.args} depth={2} />}
      {result && <h3>{result.status === "error" ? "Error" : "Result"}</h3>}
      {result && <JsonTree value={outputOf(result)} />}
    </Fold>
  );
}

function Result({ result }: { result: Message }) {
  if (result.unfinished) {
    return (
      <span class="result dropped">
        <Ban /> {unfinishedWords[result.unfinished]}
      </span>
    );
  }
  const failed = result.status === "error";
  // The first line of an edited call's result tells the model of the edit, which the row shows already.
  const output = asText(outputOf(result));
  const gist = result.args === undefined ? output : output.slice(output.indexOf("\n") + 1) || output;
  return (
    <span class={failed ? "result failed" : "result"}>
      {failed ? <X role="img" aria-label="Failed" /> : <Check role="img" aria-label="Returned" />}
      <span class="preview">{shorten(gist, 200)}</span>
    </span>
  );
}

function Running({ activity: { progress } }: { activity: Activity }) {
  return (
    <span class="result">
      <LoaderCircle class="spin" role="img" aria-label="Running" />
      <span class="preview">{progress === undefined ? "Running" : shorten(asText(progress), 200)}</span>
    </span>
  );
}
