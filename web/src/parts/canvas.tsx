import type { JSX, RefObject } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { rampColour, theme } from "../theme";

export type Pen = CanvasRenderingContext2D;

/** It is painted at every render, in CSS pixels, and is sharp on dense screens. */
export function Canvas({
  width,
  height,
  paint,
}: {
  width: number;
  height: number;
  paint: (pen: Pen) => void;
}): JSX.Element {
  const canvas = useRef<HTMLCanvasElement>(null);
  useLayoutEffect(() => {
    const pen = canvas.current?.getContext("2d");
    if (!pen) return;
    Object.assign(pen.canvas, {
      width: Math.round(width * devicePixelRatio),
      height: Math.round(height * devicePixelRatio),
    });
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, { font: `11px ${getComputedStyle(pen.canvas).fontFamily}`, textBaseline: "middle" });
    paint(pen);
  });
  return <canvas ref={canvas} data-theme={theme.value} style={{ width: `${width}px`, height: `${height}px` }} />;
}

export function useSize(): [RefObject<HTMLDivElement | null>, { width: number; height: number }] {
  const element = useRef<HTMLDivElement | null>(null);
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const box = element.current;
    if (!box) return;
    const observer = new ResizeObserver(() => setSize({ width: box.clientWidth, height: box.clientHeight }));
    observer.observe(box);
    return () => observer.disconnect();
  }, []);
  return [element, size];
}

export function Ramp({ low, high }: { low: string; high: string }): JSX.Element {
  const stops = [0, 0.25, 0.5, 0.75, 1].map(rampColour).join();
  return (
    <span class="ramp">
      {low}
      <i style={{ background: `linear-gradient(to right, ${stops})` }} />
      {high}
    </span>
  );
}

/** Where a pointer is within the element that listens. */
export function offset(event: MouseEvent): { x: number; y: number } {
  const box = (event.currentTarget as Element).getBoundingClientRect();
  return { x: event.clientX - box.left, y: event.clientY - box.top };
}
