// The sizes of what the picture holds. They go with those in graph.css.
import type { OutlineNode } from "./outline";

export interface Size {
  width: number;
  height: number;
}

const ruler = new OffscreenCanvas(0, 0).getContext("2d");
const widestText = 220;
const mostLines = 3;

function textWidth(text: string, size: number): number {
  if (!ruler) return text.length * size;
  ruler.font = `500 ${size}px ${getComputedStyle(document.body).fontFamily}`;
  return Math.ceil(ruler.measureText(text).width);
}

/** A long name takes several lines. */
export function sizeOf({ kind, label }: OutlineNode): Size {
  if (kind === "terminal") return { width: 58, height: 24 };
  const width = textWidth(label, 13);
  const lines = width > widestText ? Math.min(Math.ceil((1.1 * width) / widestText), mostLines) : 1;
  return { width: Math.max(96, Math.min(width, widestText) + (kind === "node" ? 52 : 72)), height: 18 + 18 * lines };
}

/** Cuts an edge's label down to the room that it gets. */
export function fitLabel(whole = ""): { text: string; width: number } {
  let text = whole;
  const characters = Array.from(whole.slice(0, 100));
  while (text && textWidth(text, 12) > widestText) {
    characters.pop();
    text = `${characters.join("")}…`;
  }
  return { text, width: text ? textWidth(text, 12) + 12 : 0 };
}
