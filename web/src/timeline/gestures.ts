// The wheel and dragging, over any part of the timeline.

import type { HTMLAttributes } from "preact";
import { useRef, useState } from "preact/hooks";
import { offset } from "../parts/canvas";
import { type Span, set, spanText } from "../state";
import { pointer } from "./keys";
import { type Scale, pan, show, zoom } from "./view";

export const LABEL_WIDTH = 148;
/** A shorter move is a click. */
const LEAST_DRAG = 4;
/** Pixels for each of a wheel event's units: pixels, lines and pages. */
const WHEEL_UNITS = [1, 32, 400];

/** Also gives the range that is being dragged. Other pages are asked only once it is let go. */
export function useGestures(length: number, scale: Scale): [HTMLAttributes<HTMLDivElement>, Span | null] {
  const drag = useRef<{ x: number; scale: Scale; pans: boolean; hasMoved: boolean } | null>(null);
  const [dragged, setDragged] = useState<Span | null>(null);
  const across = (event: MouseEvent) => offset(event).x - LABEL_WIDTH;
  const spanTo = (x: number): Span => {
    const [a, b] = [drag.current?.x ?? x, Math.min(Math.max(x, 0), scale.width)];
    return [scale.time(Math.min(a, b)), scale.time(Math.max(a, b))];
  };
  const stop = () => {
    drag.current = null;
    setDragged(null);
  };

  const handlers: HTMLAttributes<HTMLDivElement> = {
    onWheel(event) {
      if (across(event) < 0) return;
      event.preventDefault();
      const unit = WHEEL_UNITS[event.deltaMode] ?? 1;
      const [dx, dy] = [event.deltaX * unit, event.deltaY * unit];
      if (event.shiftKey || Math.abs(dx) > Math.abs(dy)) pan(length, (dx || dy) / scale.width);
      // Browsers pass a pinch on as small turns with the control key.
      else
        zoom(
          length,
          Math.exp(Math.max(-1, Math.min(1, dy / (event.ctrlKey ? 100 : 350)))),
          across(event) / scale.width,
        );
    },
    onPointerDown(event) {
      const x = across(event);
      if (x >= 0 && x < scale.width && event.button < 2)
        drag.current = { x, scale, pans: event.shiftKey || event.button === 1, hasMoved: false };
    },
    onPointerMove(event) {
      const [x, own] = [across(event), drag.current];
      pointer.at = x >= 0 && x <= scale.width ? x / scale.width : 0.5;
      if (event.buttons === 0) drag.current = null;
      if (!own || !drag.current || (!own.hasMoved && Math.abs(x - own.x) < LEAST_DRAG)) return;
      own.hasMoved = true;
      // This also keeps the click at its end from the tracks.
      event.currentTarget.setPointerCapture(event.pointerId);
      if (own.pans) show(length, [own.scale.time(own.x - x), own.scale.time(own.x - x + scale.width)]);
      else setDragged(spanTo(x));
    },
    onPointerUp(event) {
      if (drag.current?.hasMoved && !drag.current.pans) set({ range: spanText(spanTo(across(event))), finding: null });
      stop();
    },
    onPointerCancel: stop,
    onPointerLeave: () => (pointer.at = 0.5),
  };
  return [handlers, dragged];
}
