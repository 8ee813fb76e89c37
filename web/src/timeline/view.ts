// What part of the run is on the screen, and which call is selected.

import type { Details, Layout, Position } from "../answers";
import { ask, fail } from "../data";
import { type Changes, type Span, getNumbers, getSpan, set, spanText } from "../state";

const NARROWEST_NS = 100;

/** `length` is the run's. */
function within(length: number, [from, to]: Span): Span {
  const whole = Math.max(length, NARROWEST_NS);
  const span = Math.min(Math.max(to - from, NARROWEST_NS), whole);
  const start = Math.min(Math.max((from + to - span) / 2, 0), whole - span);
  return [start, start + span];
}

export const view = (length: number): Span => within(length, getSpan("view") ?? [0, length]);

export function show(length: number, span: Span): void {
  set({ view: spanText(within(length, span)) });
}

/** The moment at `anchor`, a part of the screen's width, stays where it is. */
export function zoom(length: number, factor: number, anchor: number): void {
  const [from, to] = view(length);
  const span = Math.max((to - from) * factor, NARROWEST_NS);
  const start = from + anchor * (to - from - span);
  show(length, [start, start + span]);
}

export function pan(length: number, screens: number): void {
  const [from, to] = view(length);
  show(length, [from + screens * (to - from), to + screens * (to - from)]);
}

export function fit(length: number, [from, to]: Span): void {
  show(length, [from - (to - from) / 4, to + (to - from) / 4]);
}

export interface Scale {
  span: Span;
  width: number;
  x: (time: number) => number;
  time: (x: number) => number;
}

export function scaleOf(span: Span, width: number): Scale {
  const perNs = width / (span[1] - span[0]);
  return { span, width, x: (time) => (time - span[0]) * perNs, time: (x) => span[0] + x / perNs };
}

/** Round times about a hundred pixels apart. */
export function ticks({ span: [from, to], width }: Scale): { step: number; times: number[] } {
  const least = Math.max(1, ((to - from) * 100) / Math.max(width, 100));
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  const first = Math.ceil(from / step);
  return { step, times: Array.from({ length: Math.floor(to / step) - first + 1 }, (_, at) => (first + at) * step) };
}

export function selection(trace: number, layout: Layout): Position | null {
  const [own, track = 0, depth = 0, time] = getNumbers("call") ?? [];
  const isSound = own === trace && time !== undefined && depth <= (layout.tracks[track]?.lanes ?? -1);
  return isSound ? { track, depth, time } : null;
}

export function selecting(trace: number, at: Position | null): Changes {
  return { call: at && [trace, at.track, at.depth, Math.round(at.time)].join("_") };
}

/** Selects the call that is nearest to a position, if one is `near` enough. */
export async function selectNear(trace: number, at: Position, near: number): Promise<Details | null> {
  const reply = await ask("call", {
    trace,
    ...at,
    time: Math.max(0, Math.round(at.time)),
    near: Math.round(near),
  }).catch(fail);
  const call = reply && "value" in reply ? reply.value : null;
  if (call) set({ ...selecting(trace, call), finding: null });
  return call;
}

/** Selects the next matching call, going round at the run's end, and brings it into view. */
export async function step(
  trace: number,
  layout: Layout,
  from: Position | null,
  search: { text?: string; backwards: boolean; on_track?: boolean },
): Promise<boolean> {
  const length = layout.duration_ns;
  const [start, end] = view(length);
  const at = (time: number) => ({ time: Math.round(time), track: from?.track ?? 0, depth: 0 });
  const origins = [
    from ?? at(search.backwards ? end : start),
    ...(search.on_track ? [] : [at(search.backwards ? length + 1 : 0)]),
  ];
  for (const { time, track, depth } of layout.tracks.length > 0 ? origins : []) {
    const reply = await ask("find", { trace, time, track, depth, ...search }).catch(fail);
    const call = reply && "value" in reply && reply.value && (await selectNear(trace, reply.value, 0));
    if (!call) continue;
    // A match that would be too small to see is zoomed in on.
    const span = search.on_track ? end - start : Math.min(end - start, (call.end - call.time) * 100);
    if (span < end - start || call.time < start || call.time > end)
      show(length, [call.time - span / 2, call.time + span / 2]);
    return true;
  }
  return false;
}
