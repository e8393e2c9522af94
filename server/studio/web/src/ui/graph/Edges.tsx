import type { Layout } from "../../model/layout";
import { fitLabel } from "../../model/measure";
import { pathData } from "../../model/wires";

export function Edges({ picture, selected }: { picture: Layout; selected: string | undefined }) {
  const { width, height } = picture;
  const edges = picture.edges.filter((edge) => !edge.onDemand || edge.source === selected);
  return (
    <svg class="edges" width={width} height={height} aria-hidden="true">
      <marker
        id="arrow"
        viewBox="0 0 8 8"
        refX="7.5"
        refY="4"
        markerWidth="5.5"
        markerHeight="5.5"
        orient="auto-start-reverse"
      >
        <path d="M0,0.5 L8,4 L0,7.5z" />
      </marker>
      {edges.map((edge) => (
        <path
          class={edge.conditional ? "edge conditional" : "edge"}
          d={pathData(edge)}
          data-source={edge.source}
          data-target={edge.target}
          {...{ [edge.backwards ? "marker-start" : "marker-end"]: "url(#arrow)" }}
        />
      ))}
      {edges.map(
        ({ data, label }) =>
          data && (
            <text x={label.x} y={label.y}>
              <title>{data}</title>
              {fitLabel(data).text}
            </text>
          ),
      )}
    </svg>
  );
}
