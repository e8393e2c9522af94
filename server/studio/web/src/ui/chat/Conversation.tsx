import { MessagesSquare, Play, TriangleAlert } from "lucide-preact";
import type { Thread } from "../../model/thread";
import { Alert } from "../common/Alert";
import { Empty } from "../common/Empty";
import { useFollowEnd } from "../hooks";
import { Composer } from "./Composer";
import { Notes, Outcome, Values } from "./Outcome";
import { Questions } from "./Questions";
import { PastBanner, ThreadBar } from "./ThreadBar";
import { Transcript } from "./Transcript";

export function Conversation({ thread }: { thread: Thread }) {
  const scroller = useFollowEnd(thread.progress.started.value);
  return (
    <section class="conversation" aria-label="Thread">
      <ThreadBar thread={thread} />
      <PastBanner thread={thread} />
      <div class="scroll" ref={scroller}>
        <div class="column">
          <Welcome thread={thread} />
          <Transcript thread={thread} />
          <Values thread={thread} />
          <Notes thread={thread} />
          <Questions thread={thread} />
          <Outcome thread={thread} />
          <Notice thread={thread} />
          <Alert text={thread.problem.value?.message} />
        </div>
      </div>
      <Composer thread={thread} />
    </section>
  );
}

function Notice({ thread: { notice } }: { thread: Thread }) {
  if (!notice.value) return null;
  return (
    <div class="banner notice" role="alert">
      <TriangleAlert />
      <span>{notice.value}</span>
      <button class="link" onClick={() => (notice.value = undefined)}>
        Dismiss
      </button>
    </div>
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
