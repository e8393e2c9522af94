import * as client from "../api/client";
import { Refusal } from "../api/http";
import { serialize, type Json } from "../api/json";
import type { Assistant, Message, Run, RunOptions } from "../api/types";
import { titleFor } from "./threads";

/** crypto.randomUUID is missing where the page is served over plain HTTP. */
function newID(): string {
  const digits = crypto.getRandomValues(new Uint8Array(32)).values();
  return "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx".replace(/x/g, () => ((digits.next().value ?? 0) % 16).toString(16));
}

/** Starts the runs of one thread, and posts to it. After a lost reply, trying again does nothing a second time. */
export class Sender {
  private readonly newThread = newID();
  /** The last request, if the server may or may not have taken it. */
  private unconfirmed?: { request: string; token: string };

  constructor(private readonly assistant: Assistant) {}

  /** Without a thread it creates one. */
  async start(existing: string | undefined, options: RunOptions): Promise<{ thread: string; run: Run }> {
    const { graph_id, assistant_id } = this.assistant;
    const thread = existing ?? this.newThread;
    if (!existing) await client.createThread(thread, { graph_id, assistant_id, title: titleFor(options.input) });

    const request = serialize(options);
    const earlier = this.unconfirmed;
    const token = this.tokenFor(request);
    let run: Run | undefined;
    if (token === earlier?.token)
      run = (await client.listRuns(thread)).find(({ metadata }) => metadata?.request_id === token);
    try {
      run ??= await client.createRun(thread, assistant_id, options, { request_id: token });
    } catch (error) {
      // A gateway's error says nothing about what the server behind it did.
      if (error instanceof Refusal && error.status < 500) {
        this.unconfirmed = earlier;
        if (!existing && !earlier) await client.deleteThread(thread);
      }
      throw error;
    }
    this.unconfirmed = undefined;
    return { thread, run };
  }

  /** Sends a message to a running thread. */
  async post(thread: string, content: Json): Promise<Message> {
    const message = { type: "human", content, id: this.tokenFor(serialize({ content })) };
    await client.post(thread, { messages: [message] }, message.id);
    this.unconfirmed = undefined;
    return message;
  }

  /** Notes that a request is being sent. One that repeats an unconfirmed one gets its token. */
  private tokenFor(request: string): string {
    if (this.unconfirmed?.request !== request) this.unconfirmed = { request, token: newID() };
    return this.unconfirmed.token;
  }
}
