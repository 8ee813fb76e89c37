import type { JSX } from "preact";
import { useState } from "preact/hooks";

type ShowTip = (event: MouseEvent, lines: string[] | null) => void;

/** Lines beside the pointer, the first of which is their heading. */
export function useTip(): [JSX.Element | null, ShowTip] {
  const [tip, setTip] = useState<{ x: number; y: number; lines: string[] } | null>(null);
  const show: ShowTip = (event, lines) => setTip(lines && { x: event.clientX, y: event.clientY, lines });
  if (!tip) return [null, show];
  const across = tip.x > innerWidth * 0.65 ? { right: `${innerWidth - tip.x + 12}px` } : { left: `${tip.x + 14}px` };
  const down = tip.y > innerHeight * 0.8 ? { bottom: `${innerHeight - tip.y + 10}px` } : { top: `${tip.y + 16}px` };
  const lines = tip.lines.filter(Boolean).map((line) => <div>{line}</div>);
  return [
    <div class="tip" role="tooltip" style={{ ...across, ...down }}>
      {lines}
    </div>,
    show,
  ];
}
