import { asText } from "../../api/json";
import type { Message } from "../../api/types";
import type { RecordedCall } from "../../api/workbench";
import { duration } from "../../model/format";
import { callsOf, contentOf } from "../../model/messages";
import { Alert } from "../common/Alert";
import { Fold } from "../common/Fold";
import { JsonTree } from "../common/JsonTree";
import { LongText } from "../common/portions";
import { Figures } from "./Figures";

export function Reply({ title, call }: { title: string; call: RecordedCall & { reply: Message } }) {
  const { text, reasoning } = contentOf(call.reply.content);
  const empty = !text && !reasoning && callsOf(call.reply).length === 0;
  return (
    <section class="stack" aria-label={title}>
      <header class="actions">
        <h3>{title}</h3>
        <span class="figure last">{duration(call.ms)}</span>
        {call.first_chunk_ms !== undefined && <span class="figure">began after {duration(call.first_chunk_ms)}</span>}
        <Figures calls={[call]} />
      </header>
      <Alert text={call.error} />
      {!(call.error && empty) && <RawMessage message={call.reply} />}
    </section>
  );
}

/** A message as a model reads or writes it, without any formatting. */
export function RawMessage({ message }: { message: Message }) {
  const { text, reasoning, attachments } = contentOf(message.content);
  return (
    <article class="raw">
      <span class="hint">{[message.type, message.name].filter(Boolean).join(" · ")}</span>
      {reasoning !== "" && (
        <Fold summary="Reasoning">
          <LongText text={reasoning} first={4000} />
        </Fold>
      )}
      {text !== "" && (
        <p>
          <LongText text={text} first={4000} />
        </p>
      )}
      {attachments.length > 0 && <JsonTree value={attachments} depth={0} />}
      {callsOf(message).map(({ name, args }) => (
        <p class="code">
          {name} <LongText text={asText(args)} first={4000} />
        </p>
      ))}
    </article>
  );
}
