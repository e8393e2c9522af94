import { ArrowUp, Play, Plus, SlidersHorizontal, Square, TriangleAlert } from "lucide-preact";
import { useState } from "preact/hooks";
import { blockOf } from "../../model/attachments";
import { changeSettings, settings } from "../../model/drafts";
import { read } from "../../model/form";
import type { Thread } from "../../model/thread";
import { Alert } from "../common/Alert";
import { IconButton } from "../common/IconButton";
import { Tabs } from "../common/Tabs";
import { useDraft } from "../form/draft";
import { SchemaField } from "../form/SchemaField";
import { entry, focusOnMount, submitTo, useAction } from "../hooks";
import { AttachButton, AttachedFiles } from "./Attachments";

/** Starts a run from a message or from the input's form, steers it, and cancels it. */
export function Composer({ thread }: { thread: Thread }) {
  const { chats, input, assistant } = thread.graph;
  const draft = useDraft(`input:${thread.id ?? assistant.assistant_id}`);
  const [mode, setMode] = useState(chats ? "Chat" : "Form");
  const [tuning, setTuning] = useState(settings.value !== "");
  const [files, setFiles] = useState<File[]>([]);
  const [asking, setAsking] = useState(false);
  const { busy, error, act } = useAction();
  // Once there is a thread to look at, the form makes way for it.
  const [unfolded, setUnfolded] = useState(() => !thread.id || Object.keys(draft.read()).length > 0);
  const chatting = mode === "Chat";
  const folded = !chatting && !unfolded;
  const running = Boolean(thread.active.value);
  const steering = running && chatting && !thread.past.value;
  const waiting = thread.questions.value.length;
  // A turn may write any of the state's fields, so none is required.
  const field = { name: "/", label: "Input", schema: { ...input, required: [] }, required: true };

  async function submit(form: FormData) {
    if ((running && !steering) || (chatting && !entry(form, "message").trim() && files.length === 0)) return;
    const mustAsk = waiting > 0 && !steering && !form.has("confirmed");
    setAsking(mustAsk);
    if (mustAsk) return;
    await (chatting ? say(entry(form, "message")) : runForm(form));
  }

  async function runForm(form: FormData) {
    await thread.run({ input: read(field, form) });
    draft.replace({ message: draft.read().message });
    setUnfolded(false);
  }

  async function say(text: string) {
    const box = draft.form.ref.current?.querySelector("textarea");
    const blocks = await Promise.all(files.map(blockOf));
    const content = blocks.length === 0 ? text : [...(text.trim() ? [{ type: "text", text }] : []), ...blocks];
    await (steering ? thread.steer(content) : thread.run({ input: { messages: [{ type: "human", content }] } }));
    // Whatever was typed or attached since stays.
    if (box?.value.startsWith(text)) box.value = box.value.slice(text.length).trimStart();
    draft.amend({ message: box?.value });
    setFiles((now) => now.filter((file) => !files.includes(file)));
  }

  function sendOnEnter(event: KeyboardEvent) {
    if (event.key !== "Enter" || event.isComposing || event.shiftKey) return;
    event.preventDefault();
    draft.form.ref.current?.requestSubmit();
  }

  const attach = (added: File[]) => setFiles((now) => [...now, ...added]);

  /** Takes the files of a paste or a drop. What was copied from a document has a picture beside its text. */
  function receive(event: Event, data: DataTransfer | null) {
    if (
      !chatting ||
      !data?.files.length ||
      data.types.includes("text/rtf") ||
      data.getData("text/plain").includes("\t")
    )
      return;
    event.preventDefault();
    attach([...data.files]);
  }

  return (
    <form
      {...draft.form}
      class="composer"
      onSubmit={submitTo((form) => act(() => submit(form)))}
      onPaste={(event) => receive(event, event.clipboardData)}
      onDragOver={(event) => chatting && event.preventDefault()}
      onDrop={(event) => receive(event, event.dataTransfer)}
    >
      <div class="inputs" hidden={folded}>
        {chatting ? (
          <textarea
            ref={thread.id ? null : focusOnMount}
            name="message"
            aria-label="Message"
            placeholder={steering ? "Steer it while it runs" : "Send a message"}
            rows={1}
            onKeyDown={sendOnEnter}
          />
        ) : (
          <SchemaField field={field} root />
        )}
      </div>
      {chatting && (
        <AttachedFiles files={files} onRemove={(file) => setFiles(files.filter((other) => other !== file))} />
      )}
      {tuning && <Settings />}
      <Alert text={error} />
      <div class="actions">
        {chats && (
          <Tabs
            label="Kind of input"
            tabs={["Chat", "Form"]}
            current={mode}
            onChange={(next) => {
              setMode(next);
              setUnfolded(true);
            }}
          />
        )}
        <IconButton
          icon={SlidersHorizontal}
          label="Run settings"
          class={settings.value.trim() && "on"}
          onClick={() => setTuning(!tuning)}
        />
        {chatting && <AttachButton onPick={attach} />}
        <div class="actions last">
          {running && (
            <button type="button" onClick={() => act(() => thread.cancel())}>
              <Square /> Cancel
            </button>
          )}
          {folded && !running && (
            <button type="button" onClick={() => setUnfolded(true)}>
              <Plus /> New input
            </button>
          )}
          {(steering || !(running || folded)) && (
            // The key keeps the second half of a double click on Send from steering.
            <button key={steering} class="primary" disabled={busy}>
              {chatting ? [<ArrowUp />, steering ? "Steer" : "Send"] : [<Play />, "Run"]}
            </button>
          )}
        </div>
      </div>
      {asking && waiting > 0 && !running && <DropWarning questions={waiting} onKeep={() => setAsking(false)} />}
    </form>
  );
}

function Settings() {
  return (
    <label class="labelled">
      Settings
      <textarea
        class="code"
        aria-label="Settings"
        placeholder='What nodes can read, such as {"tone": "dry"}'
        spellcheck={false}
        value={settings.value}
        onInput={(e) => changeSettings(e.currentTarget.value)}
      />
    </label>
  );
}

/** It comes after the form's own button, so that Enter never stands for the one in here. */
function DropWarning({ questions, onKeep }: { questions: number; onKeep: () => void }) {
  return (
    <div class="banner" role="alert">
      <TriangleAlert />
      <span>
        A new turn drops {questions === 1 ? "the question that waits" : `the ${questions} questions that wait`}, and a
        call that is not approved won't run.
      </span>
      <button name="confirmed">Send anyway</button>
      <button type="button" onClick={onKeep}>
        Keep waiting
      </button>
    </div>
  );
}
