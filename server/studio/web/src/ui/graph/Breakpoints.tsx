import { X } from "lucide-preact";
import { useRef } from "preact/hooks";
import { sides } from "../../model/graph";
import type { OutlineNode } from "../../model/outline";
import { route, toggle } from "../../model/route";
import { IconButton } from "../common/IconButton";
import { focusOnMount } from "../hooks";

export function Breakpoints({ node: { label: node, compiled }, onClose }: { node: OutlineNode; onClose: () => void }) {
  const opener = useRef(document.activeElement as HTMLElement | null);
  function close() {
    opener.current?.focus();
    onClose();
  }
  function onKeyDown(event: KeyboardEvent) {
    if (event.key !== "Escape") return;
    event.preventDefault();
    close();
  }
  return (
    <div class="footer" role="group" aria-label={`Breakpoints of ${node}`} onKeyDown={onKeyDown}>
      <strong>{node}</strong>
      {sides.map((when) => (
        <label title={compiled.includes(when) ? "The graph was compiled with this breakpoint" : undefined}>
          <input
            ref={when === sides.find((side) => !compiled.includes(side)) ? focusOnMount : null}
            type="checkbox"
            checked={compiled.includes(when) || route.value[when].includes(node)}
            disabled={compiled.includes(when)}
            onChange={() => toggle(when, node)}
          />
          Pause {when}
        </label>
      ))}
      <IconButton icon={X} label="Close" onClick={close} />
    </div>
  );
}
