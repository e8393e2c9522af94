import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { Refusal } from "../api/http";
import { messageOf } from "../model/format";

export interface Loaded<T> {
  data?: T;
  error?: string;
  retry: () => void;
}

const retryMs = 2000;

/** A load that repeats by itself rests this many times as long as it took, so that a slow one spares the server. */
const rest = 5;

/**
 * Loads again whenever the inputs change or the server was out of reach, and keeps the last result meanwhile.
 * With everyMs it also does so by itself, while the page can be seen.
 */
export function useLoad<T>(load: (signal: AbortSignal) => Promise<T>, inputs: unknown[], everyMs?: number): Loaded<T> {
  const [result, setResult] = useState<{ data?: T; error?: string }>({});
  const [attempt, setAttempt] = useState(0);
  useEffect(() => {
    const outdated = new AbortController();
    let timer: number | undefined;
    const again = (ms: number) => {
      timer = window.setTimeout(() => (document.hidden ? again(ms) : setAttempt(attempt + 1)), ms);
    };
    const start = performance.now();
    load(outdated.signal).then(
      (data) => {
        if (outdated.signal.aborted) return;
        setResult({ data });
        if (everyMs) again(Math.max(everyMs, rest * (performance.now() - start)));
      },
      (error: unknown) => {
        if (outdated.signal.aborted) return;
        setResult(({ data }) => ({ data, error: messageOf(error) }));
        const passing = !(error instanceof Refusal) || error.status >= 500 || error.status === 429;
        if (passing) again(retryMs);
      },
    );
    return () => {
      outdated.abort();
      clearTimeout(timer);
    };
  }, [...inputs, attempt]);
  return { ...result, retry: () => setAttempt(attempt + 1) };
}

/** Runs one action at a time, and keeps the reason if it fails. */
export function useAction() {
  const [error, setError] = useState<string>();
  const [busy, setBusy] = useState(false);
  const running = useRef(false);
  async function attempt(action: () => Promise<unknown>) {
    if (running.current) return;
    setBusy((running.current = true));
    setError(undefined);
    try {
      await action();
    } catch (cause) {
      setError(messageOf(cause));
    }
    setBusy((running.current = false));
  }
  return { busy, error, act: (action: () => Promise<unknown>) => void attempt(action) };
}

/** A submit handler that hands the form's entries to a function, and stays on the page. */
export function submitTo(handle: (form: FormData) => void) {
  return (event: SubmitEvent) => {
    event.preventDefault();
    handle(new FormData(event.target as HTMLFormElement, event.submitter));
  };
}

export const entry = (form: FormData, name: string) => (form.get(name) ?? "") as string;

/** Keeps a scrolling box at its end as its only child grows, until the user scrolls up or a new anchor comes. */
export function useFollowEnd(anchor: unknown) {
  const ref = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const box = ref.current;
    if (!box?.firstElementChild || anchor === false) return;
    let following = true;
    let top = box.scrollTop;
    const onScroll = () => {
      const atEnd = box.scrollHeight - box.scrollTop - box.clientHeight < 24;
      following = atEnd || (following && box.scrollTop >= top);
      top = box.scrollTop;
    };
    const observer = new ResizeObserver(() => {
      onScroll();
      if (following) box.scrollTop = box.scrollHeight;
    });
    observer.observe(box);
    observer.observe(box.firstElementChild);
    box.addEventListener("scroll", onScroll);
    return () => {
      observer.disconnect();
      box.removeEventListener("scroll", onScroll);
    };
  }, [anchor]);
  return ref;
}

/** A ref that focuses its element when that appears. */
export const focusOnMount = (element: HTMLElement | null) => queueMicrotask(() => element?.focus());
