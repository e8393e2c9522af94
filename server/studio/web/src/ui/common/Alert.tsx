import { CircleAlert } from "lucide-preact";
import { LongText } from "./portions";

/** An error, if there is one. */
export function Alert({ text }: { text: string | false | undefined }) {
  if (!text) return null;
  return (
    <p class="alert" role="alert">
      <CircleAlert />
      <span>
        <LongText text={text} first={2000} />
      </span>
    </p>
  );
}
