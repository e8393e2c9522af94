import { signal } from "@preact/signals";
import { getHistory, pageSize } from "../api/client";
import type { Snapshot } from "../api/types";

export const idOf = (snapshot: Snapshot | undefined) => snapshot?.checkpoint?.checkpoint_id ?? undefined;

/** The newest stretch of a thread's checkpoints, which grows at both ends. */
export class History {
  /** Newest first. */
  readonly checkpoints = signal<Snapshot[]>([]);
  readonly complete = signal(true);

  private requests = 0;
  private newestAnswered = 0;

  async refresh(thread: string) {
    const request = ++this.requests;
    const page = await getHistory(thread);
    if (request < this.newestAnswered) return;
    this.newestAnswered = request;
    const known = this.checkpoints.value;
    const overlap = page.length < pageSize ? -1 : known.findIndex((other) => idOf(other) === idOf(page.at(-1)));
    this.checkpoints.value = overlap < 0 ? page : [...page, ...known.slice(overlap + 1)];
    if (overlap < 0) this.complete.value = page.length < pageSize;
  }

  async loadEarlier(thread: string) {
    const oldest = () => idOf(this.checkpoints.value.at(-1));
    const before = oldest();
    const page = await getHistory(thread, before);
    if (before !== oldest()) return;
    this.checkpoints.value = [...this.checkpoints.value, ...page];
    this.complete.value = page.length < pageSize;
  }
}
