import { FlaskConical, History, Trash2 } from "lucide-preact";
import { useState } from "preact/hooks";
import { deleteThread } from "../../api/client";
import { contentOf, usageOf } from "../../model/messages";
import { go, latest, route, toThread } from "../../model/route";
import type { Thread } from "../../model/thread";
import { threadsChanged } from "../../model/threads";
import { Alert } from "../common/Alert";
import { IconButton } from "../common/IconButton";
import { Tokens } from "../common/Tokens";
import { useAction } from "../hooks";
import { SaveCase } from "./SaveCase";

export function ThreadBar({ thread }: { thread: Thread }) {
  const { error, act } = useAction();
  const [saving, setSaving] = useState(false);
  const id = route.value.thread;
  const messages = thread.messages.value;
  async function remove() {
    if (!id || !confirm("Delete this thread and all its history?")) return;
    await deleteThread(id);
    if (route.value.thread === id) go(toThread());
    threadsChanged.value++;
  }
  return (
    <>
      <header class="bar">
        <h2>{contentOf(messages[0]?.content).text.slice(0, 200) || (id ? `Thread ${id}` : "New thread")}</h2>
        <Tokens usage={usageOf(messages)} />
        {thread.turn.value.length > 0 && (
          <IconButton icon={FlaskConical} label="Save as a case" onClick={() => setSaving(true)} />
        )}
        {id && thread.head.value && <IconButton icon={Trash2} label="Delete thread" onClick={() => act(remove)} />}
      </header>
      <Alert text={error} />
      {saving && <SaveCase thread={thread} onClose={() => setSaving(false)} />}
    </>
  );
}

export function PastBanner({ thread }: { thread: Thread }) {
  if (!thread.past.value) return null;
  const step = thread.steps.value.get(thread.past.value);
  const what = step?.children.length === 0 ? "another branch" : "an earlier step";
  return (
    <div class="banner" role="status">
      <History />
      <span>You are looking at {what}. Runs and edits go on from here.</span>
      <button class="link" onClick={() => go(latest)}>
        Back to latest
      </button>
    </div>
  );
}
