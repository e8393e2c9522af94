import { CircleAlert } from "lucide-preact";

/** An error, if there is one. */
export function Alert({ text }: { text: string | false | undefined }) {
  if (!text) return null;
  return (
    <p class="alert" role="alert">
      <CircleAlert />
      <span>{text}</span>
    </p>
  );
}
