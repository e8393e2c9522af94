// A control that has only just come under the pointer takes no click. Otherwise the second half of a
// double click, or a click meant for what was there a moment ago, could approve what nobody has read.

/** A little over the longest double click that systems allow by default. */
const settleMs = 550;
/** How far a hand may drift, in pixels, between the halves of a double click. */
const drift = 12;
const sampleMs = 100;

interface Spot {
  x: number;
  y: number;
  control: Element | undefined;
  /** When that control came there, or when it was clicked. */
  time: number;
}

const controlAround = (target: unknown) =>
  (target instanceof Element && target.closest("button, a, label, select, input[type=checkbox]")) || undefined;

/** Where the mouse rests, unless the page is used by touch. */
let pointer: Spot | undefined;
let lastClick: Spot | undefined;
let lastScrolled = -Infinity;

/** Notices when the page, and not the user, puts another control under the pointer. */
function sample() {
  if (!pointer || document.hidden) return;
  const control = controlAround(document.elementFromPoint(pointer.x, pointer.y));
  if (control === pointer.control) return;
  const now = performance.now();
  pointer = { ...pointer, control, time: now - lastScrolled < settleMs ? -Infinity : now };
}

function onMove({ pointerType, clientX: x, clientY: y, target }: PointerEvent) {
  sample();
  const control = controlAround(target);
  const time = pointer && control === pointer.control ? pointer.time : -Infinity;
  pointer = pointerType === "mouse" ? { x, y, control, time } : undefined;
}

function isStray({ clientX: x, clientY: y, target, timeStamp }: MouseEvent): boolean {
  sample();
  const control = controlAround(target);
  if (!control) return false;
  if (pointer?.control === control && timeStamp - pointer.time < settleMs) return true;
  if (!lastClick || lastClick.control === control) return false;
  return timeStamp - lastClick.time < settleMs && Math.hypot(x - lastClick.x, y - lastClick.y) < drift;
}

function onPress(event: MouseEvent) {
  // The keyboard's clicks have no count, and a label passes its own on to its control.
  const passedOn =
    event.target instanceof HTMLInputElement &&
    [...(event.target.labels ?? [])].some((label) => label === lastClick?.control);
  if (event.detail === 0 || passedOn) return;
  if (isStray(event)) {
    event.preventDefault();
    event.stopPropagation();
  } else if (event.type === "click") {
    lastClick = { x: event.clientX, y: event.clientY, control: controlAround(event.target), time: event.timeStamp };
  }
}

export function guardClicks() {
  setInterval(sample, sampleMs);
  addEventListener("pointermove", onMove, true);
  addEventListener("wheel", () => (lastScrolled = performance.now()), { capture: true, passive: true });
  // A stray press must not take the focus either.
  addEventListener("mousedown", onPress, true);
  addEventListener("click", onPress, true);
}
