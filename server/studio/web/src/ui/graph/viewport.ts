import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Layout, PlacedNode } from "../../model/layout";

/** By itself the picture shrinks no further than this, so that names stay legible. */
const legible = 0.92;
const clamp = (value: number, min: number, max: number) => Math.min(Math.max(value, min), max);

/** Zooms a picture inside a scrolling box, which can also be dragged. */
export function useViewport(picture: Layout) {
  const ref = useRef<HTMLDivElement>(null);
  const [fitting, setFitting] = useState(1);
  const [chosen, choose] = useState<number>();
  const automatic = clamp(fitting, legible, 1.1);
  const scale = chosen ?? automatic;
  const middle = useRef<{ x: number; y: number }>(null);

  function zoom(factor: number) {
    if (!ref.current) return;
    const { scrollLeft, scrollTop, clientWidth, clientHeight, scrollWidth, scrollHeight } = ref.current;
    middle.current = {
      x: (scrollLeft + clientWidth / 2) / scrollWidth,
      y: (scrollTop + clientHeight / 2) / scrollHeight,
    };
    choose((now) => clamp((now ?? automatic) * factor, 0.05, 2.5));
  }

  /** The scale at which the whole picture shows. */
  function measure() {
    const box = ref.current;
    return box ? Math.min(box.offsetWidth / picture.width, box.offsetHeight / picture.height) : 1;
  }

  function reveal({ x, y, width, height }: PlacedNode) {
    const box = ref.current;
    box?.scrollTo((x + width / 2) * scale - box.clientWidth / 2, (y + height / 2) * scale - box.clientHeight / 2);
  }

  useLayoutEffect(() => {
    const box = ref.current;
    if (!box) return;
    setFitting(measure()); // the observer first reports a frame later, when the view may have moved to a running node
    const observer = new ResizeObserver(() => setFitting(measure()));
    observer.observe(box);
    return () => observer.disconnect();
  }, [picture]);

  useLayoutEffect(() => {
    const top = picture.nodes.find((node) => node.kind === "terminal" && !node.nested);
    if (top && automatic === legible) reveal(top);
  }, [automatic]);

  // The middle of the view stays put when the user zooms.
  useLayoutEffect(() => {
    const [box, at] = [ref.current, middle.current];
    if (at) box?.scrollTo(at.x * box.scrollWidth - box.clientWidth / 2, at.y * box.scrollHeight - box.clientHeight / 2);
  }, [chosen]);

  useLayoutEffect(() => {
    const box = ref.current;
    if (!box) return;
    box.onpointermove = (event) => {
      if (event.buttons === 1 && event.pointerType === "mouse") box.scrollBy(-event.movementX, -event.movementY);
    };
    box.onwheel = (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      zoom(Math.exp(-clamp(event.deltaY, -20, 20) / 100));
    };
  }, [automatic]);

  return { ref, scale, zoom, reveal, fit: () => choose(Math.min(measure(), 1.1)) };
}
