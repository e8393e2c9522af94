import { TriangleAlert } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useErrorBoundary } from "preact/hooks";
import { messageOf } from "../../model/format";
import { Empty } from "./Empty";

/** Keeps data that one pane can't show from taking the others down with it. */
export function Guard({ children }: { children: ComponentChildren }) {
  const [error, retry] = useErrorBoundary((cause) => console.error(cause)) as [unknown, () => void];
  if (!error) return children;
  return (
    <Empty icon={TriangleAlert} title="Couldn't show this" text={messageOf(error)}>
      <button onClick={retry}>Try again</button>
    </Empty>
  );
}
