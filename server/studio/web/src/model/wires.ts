// The ways that edges take. They move sideways only in the gaps between rows, so none passes behind a node.
import type { Edge } from "../api/types";
import { fitLabel, type Size } from "./measure";
import type { Lane } from "./routing";

export interface Point {
  x: number;
  y: number;
}

/** Its point is its top left corner. */
export interface Box extends Point, Size {}

/** The place of a node or a stack in its row. */
export interface Slot extends Box {
  rowHeight: number;
  stacked: boolean;
}

export interface Wire {
  points: Point[];
  label: Point;
  /** Whether to draw it from its target. Dotted lines that overlap stay dotted only if they start together. */
  backwards: boolean;
}

/** A node, and the slot that it is in. */
interface End {
  box: Box;
  slot: Slot;
}

interface Ends {
  from: End;
  to: End;
}

const middleOf = ({ x, y, width, height }: Box) => ({ x: x + width / 2, y: y + height / 2 });
const clamp = (value: number, min: number, max: number) => Math.min(Math.max(value, min), max);

/** The way from a node to the edge of its row: down for a direction of 1, and up for -1. It leans towards an x. */
function exit({ box, slot }: End, role: "source" | "target", direction: number, towards: number): Point[] {
  const middle = middleOf(box);
  const rowEdge = middleOf(slot).y + (direction * slot.rowHeight) / 2;
  if (slot.stacked) {
    // Edges enter spokes from a trunk on the left, and leave by one on the right.
    const side = role === "target" ? box.x : box.x + box.width;
    const trunk = role === "target" ? slot.x : slot.x + slot.width;
    return [
      { x: side, y: middle.y },
      { x: trunk, y: middle.y },
      { x: trunk, y: rowEdge },
    ];
  }
  const reach = Math.max(box.width / 2 - 16, 0);
  const x = clamp(towards, middle.x - reach, middle.x + reach);
  return [
    { x, y: middle.y + (direction * box.height) / 2 },
    { x, y: rowEdge },
  ];
}

/** The middle of the branch that leads from a stack's trunk to a spoke. */
const branchOf = ({ slot, box }: End) => ({ x: (slot.x + box.x) / 2 - 4, y: middleOf(box).y });

/** Joins a stack straight to a node in the next row, so that the ways in and out don't cross. */
function toStack({ from, to }: Ends, direction: number): Wire {
  const first = exit(from, "source", direction, to.slot.x);
  const last = exit(to, "target", -direction, from.slot.x + from.slot.width).reverse();
  const halfway = {
    x: ((first.at(-1)?.x ?? 0) + (last[0]?.x ?? 0)) / 2,
    y: ((first.at(-1)?.y ?? 0) + (last[0]?.y ?? 0)) / 2,
  };
  return { points: [...first, ...last], label: to.slot.stacked ? branchOf(to) : halfway, backwards: from.slot.stacked };
}

/** Follows the way that the library found. `rows` has the height of each row, by its middle. */
export function throughRows(
  { from, to }: Ends,
  way: { points?: Point[] } & Partial<Point>,
  rows: Map<number, number>,
  shift: number,
): Wire {
  const direction = Math.sign(middleOf(to.slot).y - middleOf(from.slot).y);
  const waypoints = (way.points ?? []).slice(1, -1);
  if (waypoints.length === 1 && (from.slot.stacked || to.slot.stacked)) return toStack({ from, to }, direction);
  const between = waypoints.flatMap(({ x, y }) => {
    const half = (direction * (rows.get(Math.round(y)) ?? 0)) / 2;
    return [
      { x: x + shift, y: y - half },
      { x: x + shift, y: y + half },
    ];
  });
  const first = exit(from, "source", direction, between[0]?.x ?? 0);
  const last = exit(to, "target", -direction, between.at(-1)?.x ?? 0).reverse();
  const label = to.slot.stacked ? branchOf(to) : { x: way.x ?? 0, y: way.y ?? 0 };
  return { points: [...first, ...between, ...last], label, backwards: from.slot.stacked };
}

/** Goes round all the rows, by a lane on their right that it shares with the like edges of one node. */
export function alongLane(edge: Edge, { from, to }: Ends, lane: Lane, x: number, shift: number): Wire {
  const stagger = (lane.index % 3) * 4;
  const across = (end: End, role: "source" | "target", direction: number, clearance: number) => {
    const points = exit(end, role, direction, Infinity);
    const turn = points.at(-1) as Point;
    const y = turn.y + direction * (clearance + stagger);
    return {
      points: [...points, { x: turn.x, y }, { x: x + shift, y }],
      label: { x: turn.x + 8 + fitLabel(edge.data).width / 2, y },
    };
  };
  const first = across(from, "source", 1, 10);
  const last = across(to, "target", -1, 12);
  const gathers = lane.owner === "target";
  return {
    points: [...first.points, ...last.points.reverse()],
    label: (gathers ? first : last).label,
    backwards: gathers,
  };
}

const bulgeOf = (edge: Edge) => (edge.conditional ? 26 : 16);

/** How much room an edge from a node to itself takes beside it. */
export const loopRoom = (edge: Edge) => bulgeOf(edge) + fitLabel(edge.data).width;

export function loopOf(edge: Edge, box: Box): Wire {
  const { y } = middleOf(box);
  const side = box.x + box.width;
  const far = side + bulgeOf(edge);
  const half = edge.conditional ? 12 : 7;
  const points = [
    { x: side, y: y - half },
    { x: far, y: y - half },
    { x: far, y: y + half },
    { x: side, y: y + half },
  ];
  return { points, label: { x: far + fitLabel(edge.data).width / 2, y }, backwards: false };
}

/** SVG path data. Where a wire moves both down and sideways, it does so in an S. */
export function pathData({ points, backwards }: Wire): string {
  const ordered = backwards ? points.toReversed() : points;
  const parts = ordered.map(({ x, y }, i) => {
    const before = ordered[i - 1];
    if (!before) return `M${x},${y}`;
    if (before.x === x && before.y === y) return "";
    if (before.x === x || before.y === y) return `L${x},${y}`;
    const halfway = (before.y + y) / 2;
    return `C${before.x},${halfway} ${x},${halfway} ${x},${y}`;
  });
  return parts.join("");
}
