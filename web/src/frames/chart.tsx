// A bar for each frame, as high as it is long.

import type { JSX } from "preact";
import * as format from "../format";
import { Canvas, type Pen, offset, useSize } from "../parts/canvas";
import { Swatch } from "../parts/links";
import { useTip } from "../parts/tip";
import { set } from "../state";
import { colour } from "../theme";
import { BOUNDS, type Frames, causeText } from "./answers";

const [HEIGHT, LEFT, TOP, BOTTOM] = [190, 62, 10, 20];
const STUTTER = "thread";

export function Chart({ frames, chosen }: { frames: Frames; chosen: number }): JSX.Element {
  const [[box, { width }], [tip, showTip], { bars, frame_time: time }] = [useSize(), useTip(), frames];
  // A few long frames are cut off, or they would flatten all others.
  const top = time ? Math.min(time.max_ns, 6 * time.p50_ns) * 1.05 : (bars[0]?.duration_ns ?? 1);
  const step = (width - LEFT) / bars.length;
  const y = (ns: number) => TOP + (HEIGHT - TOP - BOTTOM) * (1 - Math.min(ns / (top || 1), 1));
  const at = (event: MouseEvent) => bars[Math.floor((offset(event).x - LEFT) / step)];
  const near = bars.findIndex((bar) => Math.abs(bar.frame - chosen) < frames.frames_per_bar);

  const paint = (pen: Pen) => {
    const fill = (name: string, ...area: [number, number, number, number]) => {
      pen.fillStyle = colour(name);
      pen.fillRect(...area);
    };
    const label = (text: string, x: number, down: number, textAlign: CanvasTextAlign) => {
      Object.assign(pen, { textAlign, fillStyle: colour("faint") });
      pen.fillText(text, x, down);
    };
    for (const ns of [0, top / 3, (2 * top) / 3, top]) {
      fill("line", LEFT, Math.round(y(ns)), width - LEFT, 1);
      label(ns ? format.duration(ns) : "0", LEFT - 6, y(ns), "right");
    }
    // Stutters come last, so that no neighbour covers them.
    for (const isStutter of [false, true]) {
      bars.forEach((bar, index) => {
        if ((bar.cause !== null) !== isStutter) return;
        const wide = Math.max(step > 4 ? step - 1 : step, isStutter ? 2 : 0);
        const high = y(bar.duration_ns);
        fill(isStutter ? STUTTER : BOUNDS[bar.bound][1], LEFT + index * step, high, wide, y(0) - high);
      });
    }
    const x = LEFT + (near + 0.5) * step;
    if (near >= 0) fill("ink", x - Math.max(step, 5) / 2, y(0) + 2, Math.max(step, 5), 3);
    const count = Math.min(bars.length, Math.floor(width / 140));
    for (let index = 0; index < count; index++) {
      const place = Math.floor((index * bars.length) / count);
      label(`frame ${format.count(bars[place]?.frame ?? 0)}`, LEFT + place * step, HEIGHT - 6, "left");
    }
  };
  const hover = (event: MouseEvent) => {
    const bar = at(event);
    showTip(
      event,
      bar
        ? [
            `Frame ${format.count(bar.frame)}: ${format.duration(bar.duration_ns)}`,
            bar.cause ? `stutter: ${causeText(bar.cause)}` : BOUNDS[bar.bound][0],
            `CPU ${format.duration(bar.cpu_ns)}${bar.gpu_ns === null ? "" : `, GPU ${format.duration(bar.gpu_ns)}`}`,
          ]
        : null,
    );
  };
  const legend = [...Object.values(BOUNDS), ["stutter", STUTTER] as const];
  return (
    <>
      <div
        class="frame-chart"
        ref={box}
        role="img"
        aria-label="The time of each frame"
        onMouseMove={hover}
        onMouseLeave={(event) => showTip(event, null)}
        onClick={(event) => set({ number: at(event)?.frame ?? chosen })}
      >
        <Canvas width={width} height={HEIGHT} paint={paint} />
      </div>
      <p class="legend">
        {legend.map(([title, family]) => (
          <span>
            <Swatch family={family} />
            {title}
          </span>
        ))}
        {frames.frames_per_bar > 1 && <span>Each bar is the longest of {frames.frames_per_bar} frames.</span>}
      </p>
      {tip}
    </>
  );
}
