import { useLayoutEffect, useRef } from "preact/hooks";
import { readDraft, writeDraft, type Draft } from "../../model/drafts";

type Control = HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement;

const controlsOf = (form: HTMLFormElement | null) => [
  ...(form?.querySelectorAll<Control>("input[name], textarea[name], select[name]") ?? []),
];
const isCheckbox = (control: Control): control is HTMLInputElement => control.type === "checkbox";

/**
 * Keeps what is typed into a form under a name, and puts it back whenever the form's controls appear again.
 * If the name changes, the draft moves with it. Spread `form` onto the form, which Ctrl+Enter then submits.
 */
export function useDraft(name: string) {
  const ref = useRef<HTMLFormElement>(null);
  const current = useRef(name);
  const restored = useRef(new WeakSet<Control>());
  const read = () => readDraft(current.current);
  const replace = (draft: Draft) => writeDraft(current.current, draft);
  const amend = (entries: Draft) => replace({ ...read(), ...entries });

  useLayoutEffect(() => {
    if (current.current !== name) {
      writeDraft(name, read());
      replace({});
      current.current = name;
    }
    for (const control of controlsOf(ref.current).filter((control) => !restored.current.has(control))) {
      restored.current.add(control);
      const text = read()[control.name];
      if (text === undefined) continue;
      if (isCheckbox(control)) control.checked = text === "true";
      else control.value = text;
    }
  });

  function onInput() {
    const entries = controlsOf(ref.current).map(
      (control) => [control.name, isCheckbox(control) ? String(control.checked) : control.value] as const,
    );
    amend(Object.fromEntries(entries));
  }

  function onKeyDown(event: KeyboardEvent) {
    if (event.key !== "Enter" || event.isComposing || event.defaultPrevented || !(event.ctrlKey || event.metaKey))
      return;
    // Only typing leads to a submit. On a button, the keys mean that button.
    if (!controlsOf(ref.current).includes(event.target as Control) && !(event.target instanceof HTMLTextAreaElement))
      return;
    event.preventDefault();
    ref.current?.requestSubmit();
  }

  return { form: { ref, onInput, onKeyDown }, read, amend, replace };
}
