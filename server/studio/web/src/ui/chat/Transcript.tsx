import { useMemo, useState } from "preact/hooks";
import type { Message, ToolCall } from "../../api/types";
import { count } from "../../model/format";
import { callsOf } from "../../model/messages";
import type { Thread } from "../../model/thread";
import { MessageView } from "./MessageView";
import type { CallState } from "./ToolCallView";

const messagesAtOnce = 100;

/** The end of the conversation, followed by the messages that are still arriving. */
export function Transcript({ thread }: { thread: Thread }) {
  const [limit, setLimit] = useState(messagesAtOnce);
  const stored = thread.messages.value;
  const storedIDs = useMemo(() => new Set(stored.map(({ id }) => id)), [stored]);
  const running = Boolean(thread.active.value) && !thread.past.value;
  const drafts = thread.past.value ? [] : thread.progress.drafts.value.filter(({ id }) => !storedIDs.has(id));
  const posted = thread.past.value ? [] : thread.posted.value.filter(({ id }) => !storedIDs.has(id));

  const hidden = stored.length + drafts.length - limit;
  const all = [...stored, ...drafts].slice(-limit);
  const called = new Set(all.flatMap(callsOf).map(({ id }) => id));
  const lastRound = thread.past.value ? -1 : all.findLastIndex((message) => callsOf(message).length > 0);
  const stateOf = (call: ToolCall, index: number): CallState => {
    const result = resultOf(call, all, index);
    if (index !== lastRound || (result && !result.unfinished)) return { call, result };
    const early = resultOf(call, thread.earlyResults.value, -1);
    return { call, result: early ?? result, activity: running ? thread.progress.tools.value.get(call.id) : undefined };
  };
  return (
    <div class="transcript" role="log" aria-label="Messages" aria-busy={running}>
      {hidden > 0 && (
        <button class="earlier" onClick={() => setLimit(limit * 4)}>
          Show earlier ({count(hidden, "message")})
        </button>
      )}
      {all.map((message, i) =>
        message.type === "tool" && called.has(message.tool_call_id) ? null : (
          <Row
            key={message.id ?? i}
            message={message}
            calls={callsOf(message).map((call) => stateOf(call, i))}
            arriving={running && !storedIDs.has(message.id)}
          />
        ),
      )}
      {posted.map((message) => (
        <div key={message.id} class="posted">
          <MessageView message={message} calls={[]} arriving={false} />
          <span class="hint">The model reads this at its next call</span>
        </div>
      ))}
    </div>
  );
}

/** The result of a call made at an index. Models reuse ids, so the nearest counts. */
function resultOf(call: ToolCall, messages: Message[], index: number): Message | undefined {
  return messages.find((message, i) => i > index && message.type === "tool" && message.tool_call_id === call.id);
}

/** Spares the messages that a new token leaves as they were. */
function Row(props: Parameters<typeof MessageView>[0]) {
  const { message, calls, arriving } = props;
  const outcomes = JSON.stringify(calls.map(({ result, activity }) => [Boolean(result), result?.unfinished, activity]));
  return useMemo(() => <MessageView {...props} />, [message, arriving, outcomes]);
}
