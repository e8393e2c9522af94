import { ArrowUp, Play, Plus, SlidersHorizontal, Square } from "lucide-preact";
import { useRef, useState } from "preact/hooks";
import { read } from "../../model/form";
import { settings, type Thread } from "../../model/thread";
import { Alert } from "../common/Alert";
import { IconButton } from "../common/IconButton";
import { Tabs } from "../common/Tabs";
import { SchemaField } from "../form/SchemaField";
import { entry, focusOnMount, submitTo, useAction } from "../hooks";

/** Starts a run from a message or from the input's form, and cancels it. */
export function Composer({ thread }: { thread: Thread }) {
  const { chats, input } = thread.graph;
  const [mode, setMode] = useState(chats ? "Chat" : "Form");
  const [tuning, setTuning] = useState(settings.value !== "");
  const { busy, error, act } = useAction();
  const box = useRef<HTMLFormElement>(null);
  // Once there is a thread to look at, the form makes way for it.
  const [unfolded, setUnfolded] = useState(!thread.id);
  const folded = mode === "Form" && !unfolded;
  const running = Boolean(thread.active.value);
  // A turn may write any of the state's fields, so none is required.
  const field = { name: "/", label: "Input", schema: { ...input, required: [] }, required: true };

  async function start(form: FormData) {
    if (running) return;
    if (mode === "Form") {
      await thread.run({ input: read(field, form) });
      setUnfolded(false);
      return;
    }
    const content = entry(form, "message");
    if (!content.trim()) return;
    await thread.run({ input: { messages: [{ type: "human", content }] } });
    // Whatever was typed since stays.
    const message = box.current?.querySelector("textarea");
    if (message?.value.startsWith(content)) message.value = message.value.slice(content.length).trimStart();
  }

  function onKeyDown(event: KeyboardEvent) {
    const sends = event.ctrlKey || event.metaKey || (mode === "Chat" && !event.shiftKey);
    if (event.key !== "Enter" || event.isComposing || !sends || !(event.target instanceof HTMLTextAreaElement)) return;
    event.preventDefault();
    box.current?.requestSubmit();
  }

  return (
    <form ref={box} class="composer" onSubmit={submitTo((form) => act(() => start(form)))}>
      <div class="inputs" hidden={folded} onKeyDown={onKeyDown}>
        {mode === "Chat" ? (
          <textarea
            ref={thread.id ? null : focusOnMount}
            name="message"
            aria-label="Message"
            placeholder="Send a message"
            rows={1}
          />
        ) : (
          <SchemaField field={field} root />
        )}
      </div>
      {tuning && (
        <textarea
          class="code"
          aria-label="Settings"
          placeholder='Settings that nodes can read, such as {"tone": "dry"}'
          spellcheck={false}
          value={settings.value}
          onInput={(e) => (settings.value = e.currentTarget.value)}
        />
      )}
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
        {running ? (
          <button key="cancel" type="button" class="last" onClick={() => act(() => thread.cancel())}>
            <Square /> Cancel
          </button>
        ) : folded ? (
          <button key="unfold" type="button" class="last" onClick={() => setUnfolded(true)}>
            <Plus /> New input
          </button>
        ) : (
          <button key="start" class="primary last" disabled={busy}>
            {mode === "Chat" ? [<ArrowUp />, "Send"] : [<Play />, "Run"]}
          </button>
        )}
      </div>
    </form>
  );
}
