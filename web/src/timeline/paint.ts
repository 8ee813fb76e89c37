// Draws the rows: calls, counters, the critical path and messages.

import type { Details, Layout, Reading, Tile } from "../answers";
import * as format from "../format";
import type { Pen } from "../parts/canvas";
import { codeShade, colour } from "../theme";
import { PADDING, type Row, type TrackRow, laneOf } from "./rows";
import { slicesOf } from "./slices";
import { type Scale, ticks } from "./view";

/** More arrows than this, for each hundred pixels of width, are left out. */
const ARROWS_PER_100_PX = 30;
const ARROW_SPACING = 6;

export interface Scene {
  layout: Layout;
  scale: Scale;
  tile: Tile;
  /** By site. Absent while nothing is searched for. */
  matches: boolean[] | null;
  call: Details | null;
  /** The rows of all shown tracks, also those that are scrolled away. */
  rowOf: Map<number, TrackRow>;
}

/** The left edge and the width on the screen, at least a pixel. */
export function extent(scale: Scale, start: number, end: number): [number, number] {
  const left = Math.round(Math.max(scale.x(start), -2));
  return [left, Math.max(Math.round(Math.min(scale.x(end), scale.width + 2)) - left, 1)];
}

/** As much of a text as fits. */
export function write(pen: Pen, text: string, x: number, y: number, room: number): void {
  if (room < 24) return;
  const width = pen.measureText(text).width;
  // An outer namespace says the least.
  const inner = /^\w+::(.+::.+)/.exec(text)?.[1];
  if (width > room && inner) write(pen, inner, x, y, room);
  else
    pen.fillText(width <= room ? text : `${text.slice(0, Math.floor((text.length * room) / width) - 2)}…`, x, y, room);
}

export function paintGrid(pen: Pen, scale: Scale, height: number): void {
  pen.fillStyle = colour("grid");
  for (const time of ticks(scale).times) pen.fillRect(Math.round(scale.x(time)), 0, 1, height);
}

export function paintTrack(pen: Pen, { layout, scale, tile, matches }: Scene, row: TrackRow): void {
  const { track } = row;
  const [from, to] = scale.span;
  const band = (name: string, start: number, end: number) => {
    const [left, width] = extent(scale, start, end);
    pen.fillStyle = colour(name);
    if (start <= to && end >= from) pen.fillRect(left, row.top + PADDING, width, row.lane - 1);
  };
  band("band", layout.tracks[track]?.start_ns ?? 0, layout.tracks[track]?.end_ns ?? 0);
  for (const [start, end] of tile.tracks.find((each) => each.track === track)?.gaps ?? []) band("surface", start, end);

  for (const { start, end, site: index, depth, busy, calls } of slicesOf(tile, track)) {
    const site = layout.sites[index];
    if (end < from || start > to || !site) continue;
    const [left, width] = extent(scale, start, end);
    // Where calls are too small to see, height stands for their share of the time.
    const share = busy * Math.min(1, (scale.x(end) - scale.x(start)) / width + (calls === 1 ? 0.2 : 0));
    const [y, lane] = laneOf(row, depth);
    const height = width > 3 && calls === 1 ? lane : Math.max(2, Math.round(lane * share));
    pen.globalAlpha = matches && !matches[index] ? 0.15 : 1;
    pen.fillStyle = colour(site.family === "range" ? codeShade(site.name) : site.family);
    pen.fillRect(left, y + lane - height, width > 4 ? width - 1 : width, height);
    if (width < 32 || height < lane - 4) continue;
    const [x, room, hasTwoLines] = [Math.max(left, 0) + 5, width - 10, lane >= 32 && site.site !== null];
    pen.fillStyle = colour(`on-${site.family}`);
    write(pen, site.name, x, y + lane / 2 - (hasTwoLines ? 7 : 0), room);
    pen.globalAlpha *= 0.75;
    if (hasTwoLines) write(pen, format.site(site), x, y + lane / 2 + 7, room);
  }
  pen.globalAlpha = 1;
}

export function readingsOf(tile: Tile, counter: number): Reading[] {
  return tile.counters.find((each) => each.counter === counter)?.readings ?? [];
}

export function paintCounter(
  pen: Pen,
  { layout, scale, tile }: Scene,
  { counter, top, height }: Extract<Row, { kind: "counter" }>,
): void {
  const all = readingsOf(tile, counter);
  const shown = all.filter(([time], at) => time <= scale.span[1] && (all[at + 1]?.[0] ?? Infinity) >= scale.span[0]);
  const values = shown.flatMap(([, low, high]) => (low === null || high === null ? [] : [low, high]));
  if (values.length === 0) return;
  const [least, most] = values.reduce(([a, b], value) => [Math.min(a, value), Math.max(b, value)], [0, 0]);
  const y = (value: number) => top + height - 3 - ((value - least) / (most - least || 1)) * (height - 8);
  const x = (time: number) => Math.min(Math.max(scale.x(time), -2), scale.width + 2);
  const [line, area] = [new Path2D(), new Path2D()];
  let level: number | null = null;
  for (const [at, [time, low, high, value]] of all.entries()) {
    const [left, right] = [x(time), x(all[at + 1]?.[0] ?? time)];
    const steps = [level, low, high, value].filter((each) => each !== null);
    if (steps[0] !== undefined) line.moveTo(left, y(steps[0]));
    for (const each of steps) line.lineTo(left, y(each));
    level = value;
    if (value === null) continue;
    line.lineTo(right, y(value));
    area.rect(left, y(value), right - left, y(0) - y(value));
  }
  pen.strokeStyle = pen.fillStyle = colour("other");
  pen.stroke(line);
  pen.globalAlpha = 0.25;
  pen.fill(area);
  pen.globalAlpha = 1;
  pen.fillStyle = colour("ink");
  pen.fillText(format.amount(most, layout.counters[counter]?.unit), 5, top + 12);
}

export function paintPath(pen: Pen, { scale, tile, rowOf }: Scene): void {
  pen.fillStyle = colour("path");
  for (const { track, start, end } of tile.path) {
    const row = rowOf.get(track);
    if (!row || end < scale.span[0] || start > scale.span[1]) continue;
    const [left, width] = extent(scale, start, end);
    pen.fillRect(left, row.top + PADDING - 4, width, 3);
  }
}

type Message = NonNullable<Tile["messages"]>[number];

function touches(call: Details | null, { from, to, sent, received }: Message): boolean {
  const isAt = (track: number, time: number) => call?.track === track && call.time <= time && time <= call.end;
  return isAt(from, sent) || isAt(to, received);
}

/** The messages on the screen, with one for those that would cover each other, unless they are too many. */
export function arrowsOf({ scale, tile, rowOf, call }: Scene): Message[] | null {
  const [start, end] = scale.span;
  const place = (time: number) => Math.round(time / (scale.time(ARROW_SPACING) - start));
  const shown = new Map<string, Message>();
  for (const message of tile.messages ?? []) {
    const { from, to, sent, received } = message;
    if (sent > end || received < start || !rowOf.has(from) || !rowOf.has(to)) continue;
    shown.set([from, to, place(sent), place(received), touches(call, message)].join(), message);
  }
  return tile.messages && shown.size <= (ARROWS_PER_100_PX * scale.width) / 100 ? [...shown.values()] : null;
}

export function paintArrows(pen: Pen, scene: Scene): void {
  const { scale, tile, call, rowOf } = scene;
  const ofCall = () => tile.messages?.filter((m) => touches(call, m) && rowOf.has(m.from) && rowOf.has(m.to));
  const arrows = arrowsOf(scene) ?? ofCall() ?? [];
  const middle = (track: number) => (rowOf.get(track)?.top ?? 0) + PADDING + (rowOf.get(track)?.lane ?? 0) / 2;
  pen.strokeStyle = pen.fillStyle = colour("ink");
  for (const message of arrows) {
    const [{ from, to, sent, received }, isSelected] = [message, touches(call, message)];
    const [x0, y0, x1, y1] = [scale.x(sent), middle(from), scale.x(received), middle(to)];
    const [angle, head] = [Math.atan2(y1 - y0, x1 - x0), isSelected ? 10 : 6.5];
    pen.globalAlpha = isSelected ? 1 : Math.min(0.55, Math.max(0.16, 40 / arrows.length));
    pen.lineWidth = isSelected ? 1.8 : 1;
    pen.beginPath();
    pen.moveTo(x0, y0);
    pen.lineTo(x1, y1);
    pen.stroke();
    pen.beginPath();
    pen.moveTo(x1, y1);
    for (const side of [-0.4, 0.4]) pen.lineTo(x1 - head * Math.cos(angle + side), y1 - head * Math.sin(angle + side));
    pen.fill();
  }
  pen.globalAlpha = 1;
}

export function paintSelection(pen: Pen, { scale, call, rowOf }: Scene): void {
  const row = call && rowOf.get(call.track);
  if (!row || call.end < scale.span[0] || call.time > scale.span[1]) return;
  const [left, width] = extent(scale, call.time, call.end);
  Object.assign(pen, { strokeStyle: colour("ink"), lineWidth: 2 });
  const [y, lane] = laneOf(row, call.depth);
  pen.strokeRect(left - 1, y - 1, width + 1, lane + 2);
}

/** Joins the selected launch or work to its other end. */
export function paintPartner(pen: Pen, { scale, call, rowOf }: Scene): void {
  const [own, other] = [call && rowOf.get(call.track), call?.partner && rowOf.get(call.partner.track)];
  if (!call?.partner || !own || !other) return;
  const { time, end, depth } = call.partner;
  const [[y0, lane0], [y1, lane1]] = [laneOf(own, call.depth), laneOf(other, depth)];
  const [left, width] = extent(scale, time, end);
  Object.assign(pen, { strokeStyle: colour("ink"), lineWidth: 1.5 });
  pen.setLineDash([4, 3]);
  if (end >= scale.span[0] && time <= scale.span[1]) pen.strokeRect(left - 1, y1 - 1, width + 1, lane1 + 2);
  pen.beginPath();
  pen.moveTo(scale.x(call.time), y0 + (y0 < y1 ? lane0 : 0));
  pen.lineTo(scale.x(time), y1 + (y0 < y1 ? 0 : lane1));
  pen.stroke();
  pen.setLineDash([]);
}
