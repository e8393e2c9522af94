import { X } from "lucide-preact";
import { useRef } from "preact/hooks";
import { route, toggle } from "../../model/route";
import { IconButton } from "../common/IconButton";
import { focusOnMount } from "../hooks";

export function Breakpoints({ node, onClose }: { node: string; onClose: () => void }) {
  const opener = useRef(document.activeElement as HTMLElement | null);
  function close() {
    opener.current?.focus();
    onClose();
  }
  return (
    <div
      class="footer"
      role="group"
      aria-label={`Breakpoints of ${node}`}
      onKeyDown={(event) => event.key === "Escape" && close()}
    >
      <strong>{node}</strong>
      {(["before", "after"] as const).map((when) => (
        <label>
          <input
            ref={when === "before" ? focusOnMount : null}
            type="checkbox"
            checked={route.value[when].includes(node)}
            onChange={() => toggle(when, node)}
          />
          Pause {when}
        </label>
      ))}
      <IconButton icon={X} label="Close" onClick={close} />
    </div>
  );
}
