// Finds the questions that wait, in the threads of all graphs.
import { findThreads, getCaller, pageSize } from "../api/client";
import { Refusal } from "../api/http";
import type { ThreadStatus } from "../api/types";
import { listWaitingForRole, listWithQuestions, type Asking } from "../api/workbench";
import { titleOf } from "./threads";

export type Titled = Asking & { title: string };

/** Many paused threads may wait for something other than an answer, so a page of questions may take this many. */
const requestsPerPage = 10;

/** Reads a list until it has some pages of threads that ask. */
async function collect(list: (offset: number) => Promise<Asking[]>, pages: number) {
  const threads: Asking[] = [];
  for (let n = 0; n < pages * requestsPerPage && threads.length < pages * pageSize; n++) {
    const page = await list(n * pageSize);
    threads.push(...page.filter(({ interrupts }) => interrupts.length > 0));
    if (page.length < pageSize) return { threads, more: false };
  }
  return { threads, more: true };
}

async function withTitles(threads: Asking[]): Promise<Titled[]> {
  const titles = new Map<string, string>();
  for (let from = 0; from < threads.length; from += pageSize) {
    const ids = threads.slice(from, from + pageSize).map((thread) => thread.thread_id);
    for (const found of (await findThreads({ ids }, "", 0)).threads) titles.set(found.thread_id, titleOf(found));
  }
  return threads.map((thread) => ({ ...thread, title: titles.get(thread.thread_id) ?? thread.thread_id }));
}

/** A question may also wait beside a task that still runs, or one that has failed. */
const asking: ThreadStatus[] = ["interrupted", "error", "busy"];

export async function findWaiting(pages: number) {
  const { role } = await getCaller();
  const forRole = (offset: number) =>
    listWaitingForRole(offset).catch((error: unknown) => {
      if (error instanceof Refusal && error.status === 403) return []; // the role may not answer
      throw error;
    });
  const lists = await Promise.all([
    ...(role ? [collect(forRole, pages)] : []),
    ...asking.map((status) => collect((offset) => listWithQuestions(status, offset), pages)),
  ]);
  // A thread can be in two lists, and the first says the most.
  const copies = Map.groupBy(
    lists.flatMap((list) => list.threads),
    (thread) => thread.thread_id,
  );
  const threads = await withTitles([...copies.values()].flatMap((same) => same.slice(0, 1)));
  const isForRole = ({ interrupts }: Asking) => Boolean(role) && interrupts.some((question) => question.role === role);
  return {
    forRole: threads.filter(isForRole),
    others: threads.filter((thread) => !isForRole(thread)),
    more: lists.some((list) => list.more),
  };
}
