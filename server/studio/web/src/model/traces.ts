// A trace says what each task of a step did, down to the steps of its subgraphs.
import { getTrace } from "../api/client";
import type { Message, Trace, TracedTask } from "../api/types";
import { messagesIn } from "./messages";

/** The traces of a thread's finished steps, which never change. */
export class FinishedTraces {
  private readonly known = new Map<string, Promise<Trace>>();

  get(thread: string, checkpoint: string): Promise<Trace> {
    const trace = this.known.get(checkpoint) ?? getTrace(thread, checkpoint);
    this.known.set(checkpoint, trace);
    trace.catch(() => this.known.delete(checkpoint));
    return trace;
  }
}

const writtenMessages = ({ writes = [] }: TracedTask) =>
  writes.flatMap(({ field, value }) => messagesIn({ [field]: value }));

/** The results of tool calls that have finished in a round that has not, and so are in no state yet. */
export function resultsSoFar({ tasks }: Trace): Message[] {
  return tasks.flatMap(({ status, calls = [], steps = [] }) => {
    if (status === "done") return [];
    const inner = steps.at(-1);
    return inner ? resultsSoFar(inner) : calls.flatMap(writtenMessages);
  });
}
