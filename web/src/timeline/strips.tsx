// What stays above the tracks: the whole run, the ruler, the critical path and the heat map.

import type { ComponentChildren, JSX } from "preact";
import type { Heat, Layout, Tile } from "../answers";
import { useAnswer } from "../data";
import * as format from "../format";
import { Canvas, type Pen, Ramp, offset } from "../parts/canvas";
import { useTip } from "../parts/tip";
import { set } from "../state";
import { colour, ramp } from "../theme";
import { extent, write } from "./paint";
import { opened } from "./rows";
import { type Scale, scaleOf, show, ticks } from "./view";

const NO_DATA = 255;
const HEAT_HEIGHT = 256;

function Strip({ label, children }: { label?: ComponentChildren; children: ComponentChildren }): JSX.Element {
  return (
    <div class="strip">
      <div class="label">{label}</div>
      {children}
    </div>
  );
}

interface Props {
  trace: number;
  layout: Layout;
  scale: Scale;
}

export function WholeRun({ trace, scale, length }: Props & { length: number }): JSX.Element {
  const HEIGHT = 36;
  const whole = scaleOf([0, Math.max(length, 1)], scale.width);
  const heat = useAnswer("heat", {
    trace,
    from: 0,
    to: whole.span[1],
    width: Math.ceil(scale.width / 2),
    rows: 1,
  }).value;
  const paint = (pen: Pen) => {
    pen.fillStyle = colour("runtime");
    heat?.cells.forEach((value, at) => {
      const [left, width] = extent(whole, (at * heat.to) / heat.columns, ((at + 1) * heat.to) / heat.columns);
      if (value !== NO_DATA) pen.fillRect(left, HEIGHT, width, (-value * (HEIGHT - 4)) / 100);
    });
    const [left, width] = extent(whole, ...scale.span);
    Object.assign(pen, { fillStyle: colour("surface"), strokeStyle: colour("accent"), globalAlpha: 0.6, lineWidth: 2 });
    pen.fillRect(0, 0, left, HEIGHT);
    pen.fillRect(left + width, 0, whole.width, HEIGHT);
    pen.globalAlpha = 1;
    if (width < whole.width) pen.strokeRect(left, 1, width, HEIGHT - 2);
  };
  const centre = (event: PointerEvent) => {
    if (event.buttons !== 1) return;
    event.stopPropagation();
    (event.currentTarget as Element).setPointerCapture(event.pointerId);
    const [time, half] = [whole.time(offset(event).x), (scale.span[1] - scale.span[0]) / 2];
    show(length, [time - half, time + half]);
  };
  return (
    <Strip label={<span title="The share of time in traced calls, over the whole run">time in calls</span>}>
      <div class="whole-run" onPointerDown={centre} onPointerMove={centre}>
        <Canvas width={scale.width} height={HEIGHT} paint={paint} />
      </div>
    </Strip>
  );
}

export function Ruler({ scale }: { scale: Scale }): JSX.Element {
  const paint = (pen: Pen) => {
    const { step, times } = ticks(scale);
    pen.fillStyle = colour("faint");
    for (const time of times) {
      const [x, text] = [Math.round(scale.x(time)), format.moment(time, step, scale.span[1])];
      pen.fillRect(x, 8, 1, 16);
      if (x + 5 + pen.measureText(text).width < scale.width) pen.fillText(text, x + 5, 13);
    }
  };
  return (
    <Strip label={`${format.duration(scale.span[1] - scale.span[0])} across`}>
      <Canvas width={scale.width} height={24} paint={paint} />
    </Strip>
  );
}

function nameOf(layout: Layout, track: number): string {
  const { process = -1, rank = null, name = "" } = layout.tracks[track] ?? {};
  return (rank !== null || name === "main thread" ? layout.processes[process]?.name : name) ?? "";
}

export function PathStrip({ layout, scale, tile }: Props & { tile: Tile | undefined }): JSX.Element {
  const paint = (pen: Pen) => {
    for (const { track, start, end } of tile?.path ?? []) {
      if (end < scale.span[0] || start > scale.span[1]) continue;
      const [left, width] = extent(scale, start, end);
      pen.fillStyle = colour("path");
      pen.fillRect(left, 3, width > 2 ? width - 1 : width, 17);
      pen.fillStyle = colour("on-path");
      write(pen, nameOf(layout, track), Math.max(left, 0) + 5, 12, width - 10);
    }
  };
  return (
    <Strip label={<span title="The chain of work that the run's end waited for">critical path</span>}>
      <Canvas width={scale.width} height={23} paint={paint} />
    </Strip>
  );
}

const images = new WeakMap<Heat, { shade: string; image: OffscreenCanvas }>();

function imageOf(heat: Heat): OffscreenCanvas {
  const [known, shade] = [images.get(heat), ramp(0).join()];
  if (known?.shade === shade) return known.image;
  const image = new OffscreenCanvas(heat.columns, heat.cells.length / heat.columns);
  const pixels = new ImageData(image.width, image.height);
  const shades = Array.from({ length: 101 }, (_, percent) => [...ramp(percent / 100), 255]);
  heat.cells.forEach((value, at) => pixels.data.set(shades[value] ?? [], 4 * at));
  image.getContext("2d")?.putImageData(pixels, 0, 0);
  images.set(heat, { shade, image });
  return image;
}

export function HeatMap({ trace, layout, scale, room }: Props & { room: number }): JSX.Element {
  const [tip, showTip] = useTip();
  const { units } = layout;
  const height = Math.round(Math.max(64, Math.min(HEAT_HEIGHT, units.length * 6, room / 2)));
  const [from, to] = scale.span;
  const heat = useAnswer("heat", {
    trace,
    from: Math.floor(from),
    to: Math.ceil(to),
    width: Math.ceil(scale.width / 3),
    rows: height,
  }).value;
  const [each, open] = [heat?.units_per_row ?? 1, opened(layout)];
  const rows = Math.ceil(units.length / each);

  const paint = (pen: Pen) => {
    if (!heat) return;
    pen.imageSmoothingEnabled = false;
    pen.drawImage(imageOf(heat), scale.x(heat.from), 0, scale.x(heat.to) - scale.x(heat.from), height);
    pen.fillStyle = colour("accent");
    for (const at of open.map((track) => units.indexOf(track)).filter((at) => at >= 0)) {
      pen.fillRect(0, (Math.floor(at / each) * height) / rows, 6, Math.max(2, height / rows));
    }
  };
  const under = (event: MouseEvent) => {
    const row = Math.min(rows - 1, Math.max(0, Math.floor((offset(event).y * rows) / height)));
    return { row, tracks: units.slice(row * each, (row + 1) * each) };
  };
  const describe = (event: MouseEvent) => {
    if (!heat) return null;
    const { row, tracks } = under(event);
    const column = Math.floor(((scale.time(offset(event).x) - heat.from) / (heat.to - heat.from)) * heat.columns);
    const value = heat.cells[row * heat.columns + column] ?? NO_DATA;
    const names = [...new Set([tracks[0], tracks.at(-1)])].map((track) => nameOf(layout, track ?? -1));
    return [names.join(" to "), value === NO_DATA ? "" : `${value}% in traced calls`, "Click to open or close"];
  };
  const toggle = (event: MouseEvent) => {
    const { tracks } = under(event);
    const others = open.filter((track) => !tracks.includes(track));
    set({ open: (others.length < open.length ? others : [...open, ...tracks]).join("_") });
  };
  const label = (
    <div class="heat-label">
      <span>{nameOf(layout, units[0] ?? -1)}</span>
      <span class="note">
        time in calls
        <Ramp low="0" high="100%" />
        {heat && `to within ${format.duration(heat.resolution_ns)}`}
      </span>
      <span>{nameOf(layout, units.at(-1) ?? -1)}</span>
    </div>
  );
  return (
    <Strip label={label}>
      <div
        class="heat"
        role="img"
        aria-label="Heat map of time in calls"
        onClick={toggle}
        onPointerMove={(event) => showTip(event, describe(event))}
        onPointerLeave={(event) => showTip(event, null)}
      >
        <Canvas width={scale.width} height={height} paint={paint} />
      </div>
      {tip}
    </Strip>
  );
}
