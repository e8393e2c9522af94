import { CircleAlert } from "lucide-preact";
import { LongText } from "./portions";

/** The server names the thread in its errors, which on that thread's page is only noise. */
const threadName = /\bthread "[0-9a-f-]{36}": /;

/** An error, if there is one. */
export function Alert({ text }: { text: string | false | undefined }) {
  if (!text) return null;
  return (
    <p class="alert" role="alert">
      <CircleAlert />
      <span>
        <LongText text={text.replace(threadName, "")} first={2000} />
      </span>
    </p>
  );
}
