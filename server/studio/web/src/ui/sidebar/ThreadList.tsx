import { useEffect, useState } from "preact/hooks";
import type { Assistant, ThreadStatus } from "../../api/types";
import { roughly, shorten } from "../../model/format";
import { slugOf } from "../../model/graph";
import { href, route, toThread } from "../../model/route";
import { findThreads, threadsChanged, titleOf, watchThreads, type Search } from "../../model/threads";
import { Alert } from "../common/Alert";
import { useLoad } from "../hooks";

const statusNames: Record<ThreadStatus, string> = {
  busy: "Running",
  interrupted: "Paused",
  error: "Failed",
  idle: "Idle",
};

export function ThreadList({ assistant }: { assistant: Assistant }) {
  const [search, setSearch] = useState<Search>({ graph: assistant.graph_id, text: "", pages: 1 });
  const { data, error } = useLoad((signal) => findThreads(search, signal), [search, threadsChanged.value]);
  useEffect(() => {
    // A search for words reads many threads, so it is not repeated by itself.
    const outdated = new AbortController();
    if (!search.text.trim()) void watchThreads(search, outdated.signal);
    return () => outdated.abort();
  }, [search]);
  const narrow = (changes: Partial<Search>) => setSearch({ ...search, pages: 1, ...changes });
  return (
    <>
      <div class="filters" role="search">
        <input
          type="search"
          aria-label="Search threads"
          placeholder="Search threads"
          onInput={(e) => narrow({ text: e.currentTarget.value })}
        />
        <select
          aria-label="Thread status"
          onChange={(e) => narrow({ status: (e.currentTarget.value || undefined) as ThreadStatus | undefined })}
        >
          <option value="">All</option>
          {Object.entries(statusNames).map(([status, name]) => (
            <option value={status}>{name}</option>
          ))}
        </select>
      </div>
      <div class="threads">
        <Alert text={error} />
        <ul>
          {data?.threads.map((thread) => (
            <li key={thread.thread_id}>
              <a
                href={href({ ...toThread(thread.thread_id), graph: slugOf(assistant) })}
                aria-current={thread.thread_id === route.value.thread && !route.value.page && "page"}
              >
                <span class="title">{shorten(titleOf(thread), 120)}</span>
                <time dateTime={thread.updated_at}>{roughly(thread.updated_at)}</time>
                {thread.status !== "idle" && <span class={`pill ${thread.status}`}>{statusNames[thread.status]}</span>}
              </a>
            </li>
          ))}
        </ul>
        {data?.threads.length === 0 && (
          <p class="hint">{search.text || search.status ? "No threads match." : "Your first run starts a thread."}</p>
        )}
        {data?.more && (
          <button class="link" onClick={() => narrow({ pages: search.pages + 1 })}>
            Look at older threads
          </button>
        )}
      </div>
    </>
  );
}
