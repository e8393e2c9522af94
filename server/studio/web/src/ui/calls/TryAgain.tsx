import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { isObject, parseTyped, pretty } from "../../api/json";
import { listModels, tryRequest, type ModelRequest } from "../../api/workbench";
import { Alert } from "../common/Alert";
import { useDraft } from "../form/draft";
import { entry, submitTo, useAction, useLoad } from "../hooks";
import { Reply } from "./Reply";

interface Props {
  draftName: string;
  /** The name of the model that got the request. */
  model: string;
  request: ModelRequest;
  tabs: ComponentChildren;
  recorded: ComponentChildren;
}

const restLabel = "Messages, tools and settings";

const recordedFirst = (models: string[], recorded: string) =>
  [...models.entries()].sort(([, a], [, b]) => Number(b === recorded) - Number(a === recorded));

/** Sends an edited request to a model, and shows the reply beside the recorded one. */
export function TryAgain({ draftName, model, request: { system, messages, ...rest }, tabs, recorded }: Props) {
  const { data: models, error: listError } = useLoad(listModels, []);
  const [trial, setTrial] = useState<Awaited<ReturnType<typeof tryRequest>>>();
  const { busy, error, act } = useAction();
  const draft = useDraft(draftName);
  async function send(form: FormData) {
    const edited = parseTyped(entry(form, "rest"), restLabel);
    if (!isObject(edited)) throw new Error(`${restLabel} must be a JSON object.`);
    setTrial(undefined);
    setTrial(await tryRequest(Number(entry(form, "model")), { ...edited, system: entry(form, "system") }));
  }
  return (
    <div class="columns">
      <form class="stack" {...draft.form} onSubmit={submitTo((form) => act(() => send(form)))}>
        {tabs}
        <label class="labelled">
          Instructions
          <textarea name="system" aria-label="Instructions" defaultValue={system ?? ""} />
        </label>
        <label class="labelled">
          {restLabel}
          <textarea
            name="rest"
            aria-label={restLabel}
            class="code"
            spellcheck={false}
            defaultValue={pretty({ messages, ...rest })}
          />
        </label>
        <Alert text={error ?? listError} />
        {models?.length === 0 && <p class="hint">To try it, give the server a model with server.WithModels.</p>}
        {models && models.length > 0 && (
          <div class="actions">
            <select name="model" aria-label="Model">
              {recordedFirst(models, model).map(([index, name]) => (
                <option value={index}>{name || `Model ${index + 1}`}</option>
              ))}
            </select>
            <button class="primary" disabled={busy}>
              {busy ? "Asking…" : "Try it"}
            </button>
            <button type="reset" onClick={() => draft.replace({})}>
              Undo edits
            </button>
            <span class="hint">No tool runs, and the thread stays as it is.</span>
          </div>
        )}
      </form>
      <div class="stack">
        {trial && <Reply title="New reply" call={trial} />}
        {recorded}
      </div>
    </div>
  );
}
