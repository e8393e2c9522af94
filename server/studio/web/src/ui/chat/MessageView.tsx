import { Brain, Paperclip } from "lucide-preact";
import { asText, isObject, type JsonObject } from "../../api/json";
import type { Message } from "../../api/types";
import { shorten } from "../../model/format";
import { contentOf, sourcesOf, type Source } from "../../model/messages";
import { Fold } from "../common/Fold";
import { JsonTree } from "../common/JsonTree";
import { Markdown } from "../common/Markdown";
import { LongList, LongText } from "../common/portions";
import { ToolCallView, type CallState } from "./ToolCallView";

interface Props {
  message: Message;
  calls: CallState[];
  arriving: boolean;
}

export function MessageView({ message, calls, arriving }: Props) {
  const { type, name } = message;
  const { text, reasoning, attachments } = contentOf(message.content);
  const author = name || (type !== "human" && type !== "ai" && type);
  return (
    <article class="message" data-type={type} data-arriving={arriving}>
      {author && <span class="author">{author}</span>}
      {reasoning !== "" && (
        <Fold class="reasoning" open={arriving} summary={[<Brain />, "Reasoning"]}>
          <Markdown text={reasoning} />
        </Fold>
      )}
      {text !== "" &&
        (type === "ai" ? (
          <Markdown text={text} />
        ) : (
          <p class="plain">
            <LongText text={text} />
          </p>
        ))}
      {attachments.map((block) => (
        <Attachment block={block} />
      ))}
      <Sources sources={sourcesOf(message.content)} />
      {calls.map((state) => (
        <ToolCallView {...state} />
      ))}
      {message.partial && <span class="hint">Cut short</span>}
    </article>
  );
}

function Sources({ sources }: { sources: Source[] }) {
  if (sources.length === 0) return null;
  return (
    <ol class="sources" aria-label="Sources">
      <LongList items={sources} noun="source">
        {({ title, url }) => (
          <li>
            {url ? (
              <a href={url} title={url} target="_blank" rel="noreferrer">
                {shorten(title, 200)}
              </a>
            ) : (
              shorten(title, 200)
            )}
          </li>
        )}
      </LongList>
    </ol>
  );
}

/** An image is shown only if the message holds its bytes, so that no message can make the page fetch anything. */
function Attachment({ block }: { block: JsonObject }) {
  const given = isObject(block.image_url) ? block.image_url.url : block.url;
  const url = asText(given ?? `data:${asText(block.mime_type)};base64,${asText(block.base64 ?? block.data)}`);
  if (/^data:image\/(png|jpeg|gif|webp);/.test(url)) return <img src={url} alt="Attached image" />;
  return (
    <Fold summary={[<Paperclip />, asText(block.filename ?? block.type)]}>
      <JsonTree value={block} />
    </Fold>
  );
}
