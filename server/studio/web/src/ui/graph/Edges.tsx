import { shorten } from "../../model/format";
import type { Layout } from "../../model/layout";
import { isDense } from "../../model/routing";

export function Edges({ picture, selected }: { picture: Layout; selected: string | undefined }) {
  const { width, height } = picture;
  const edges = picture.edges.filter((edge) => edge.routed || edge.source === selected || !isDense(picture.edges));
  return (
    <svg class="edges" width={width} height={height} aria-hidden="true">
      <marker id="arrow" viewBox="0 0 8 8" refX="7.5" refY="4" markerWidth="5.5" markerHeight="5.5" orient="auto">
        <path d="M0,0.5 L8,4 L0,7.5z" />
      </marker>
      {edges.map(({ path, conditional }) => (
        <path class={conditional ? "edge conditional" : "edge"} d={path} marker-end="url(#arrow)" />
      ))}
      {edges.map(
        ({ data, label }) =>
          data && (
            <text x={label.x} y={label.y}>
              {shorten(data, 36)}
            </text>
          ),
      )}
    </svg>
  );
}
