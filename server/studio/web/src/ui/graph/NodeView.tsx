import { Check, ChevronDown, ChevronRight, Circle, LoaderCircle, Pause, Play, X } from "lucide-preact";
import { sides } from "../../model/graph";
import type { PlacedNode } from "../../model/layout";
import type { NodeStatus } from "../../model/progress";
import { route, toggle } from "../../model/route";
import { IconButton } from "../common/IconButton";

const icons = { running: LoaderCircle, done: Check, failed: X, waiting: Pause, next: Play };

interface Props {
  node: PlacedNode;
  status: NodeStatus | undefined;
  selected: boolean;
  onSelect: () => void;
}

export function NodeView({ node, status, selected, onSelect }: Props) {
  const { id, label, kind, nested, compiled } = node;
  const style = { left: `${node.x}px`, top: `${node.y}px`, width: `${node.width}px`, height: `${node.height}px` };
  if (kind === "terminal") {
    return (
      <div class="node terminal" style={style}>
        {label}
      </div>
    );
  }
  const Icon = status ? icons[status] : Circle;
  const breaks = sides.filter((when) => compiled.includes(when) || (!nested && route.value[when].includes(label)));
  return (
    <div class={`node ${kind}`} style={style} data-node={id} data-status={status} data-selected={selected}>
      <button
        class="face"
        title={label}
        aria-label={[nested ? id : label, status, ...breaks.map((when) => `pauses ${when}`)].filter(Boolean).join(", ")}
        aria-expanded={selected}
        // A run's breakpoints can name only the outermost graph's nodes.
        disabled={nested}
        onClick={onSelect}
      >
        <Icon class={status === "running" ? "spin" : undefined} />
        <span>{label}</span>
      </button>
      {kind !== "node" && (
        <IconButton
          icon={kind === "group" ? ChevronDown : ChevronRight}
          label={`${kind === "group" ? "Close" : "Open"} ${id}`}
          onClick={() => toggle("open", id)}
        />
      )}
      {breaks.map((when) => (
        <span class={`breakpoint ${when}`} title={`Pauses ${when} ${label}`} />
      ))}
    </div>
  );
}
