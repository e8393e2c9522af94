import { Check, Wrench, X } from "lucide-preact";
import { asText } from "../../api/json";
import type { Message, ToolCall } from "../../api/types";
import { shorten } from "../../model/format";
import { contentOf } from "../../model/messages";
import { Fold } from "../common/Fold";
import { JsonTree } from "../common/JsonTree";

export function ToolCallView({ call, result }: { call: ToolCall; result?: Message }) {
  const failed = result?.status === "error";
  const output = result && (contentOf(result.content).text || result.content);
  const summary = (
    <>
      <Wrench />
      <strong>{call.name}</strong>
      <span class="preview">{shorten(asText(call.args), 200)}</span>
      {result && (
        <span class={failed ? "result failed" : "result"}>
          {failed ? <X role="img" aria-label="Failed" /> : <Check role="img" aria-label="Returned" />}
          <span class="preview">{shorten(asText(output), 200)}</span>
        </span>
      )}
    </>
  );
  return (
    <Fold class="call" summary={summary}>
      <h3>Arguments</h3>
      <JsonTree value={call.args} depth={2} />
      {result && <h3>{failed ? "Error" : "Result"}</h3>}
      {result && <JsonTree value={output} />}
    </Fold>
  );
}
