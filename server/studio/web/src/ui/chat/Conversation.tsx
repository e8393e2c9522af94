import { MessagesSquare, Play, SearchX } from "lucide-preact";
import { Refusal } from "../../api/http";
import { href, toThread } from "../../model/route";
import type { Thread } from "../../model/thread";
import { isUUID } from "../../model/threads";
import { Alert } from "../common/Alert";
import { Empty } from "../common/Empty";
import { useFollowEnd } from "../hooks";
import { Composer } from "./Composer";
import { Notes, Outcome, Values } from "./Outcome";
import { Questions } from "./Questions";
import { PastBanner, ThreadBar } from "./ThreadBar";
import { Transcript } from "./Transcript";

export function Conversation({ thread }: { thread: Thread }) {
  const problem = thread.problem.value;
  const scroller = useFollowEnd(thread.progress.started.value);
  const missing =
    problem instanceof Refusal && (problem.status === 404 || !isUUID(thread.id ?? "")) && !thread.head.value;
  return (
    <section class="conversation" aria-label="Thread">
      <ThreadBar thread={thread} />
      <PastBanner thread={thread} />
      <div class="scroll" ref={scroller}>
        <div class="column">
          {missing ? (
            <Empty icon={SearchX} title="No such thread" text="It may have been deleted, or belong to another server.">
              <a href={href(toThread())}>Start a new thread</a>
            </Empty>
          ) : (
            <>
              <Welcome thread={thread} />
              <Transcript thread={thread} />
              <Values thread={thread} />
              <Notes thread={thread} />
              <Questions thread={thread} />
              <Outcome thread={thread} />
              <Alert text={problem?.message} />
            </>
          )}
        </div>
      </div>
      {!missing && <Composer thread={thread} />}
    </section>
  );
}

function Welcome({ thread }: { thread: Thread }) {
  const { chats, assistant } = thread.graph;
  if (!thread.head.value || thread.history.checkpoints.value.length > 0 || thread.active.value) return null;
  return (
    <Empty
      icon={chats ? MessagesSquare : Play}
      title={`${chats ? "Talk to" : "Run"} ${assistant.name}`}
      text={`${chats ? "Send a message" : "Fill in the input"} and watch each step happen. To stop on the way, click a node and set a breakpoint.`}
    />
  );
}
