// Which tracks are shown, and where.

import type { Layout } from "../answers";
import { embedded } from "../embedded";
import { get, getNumbers } from "../state";
import { selection } from "./view";

/** More ranks than this are folded into the heat map. */
const MANY = 16;
const OPEN_AT_FIRST = 4;
const [TALLEST_LANE, COUNTER_HEIGHT, HEADING_HEIGHT] = [56, 48, 24];
/** The height of each lane of nested calls, and the least of the outermost. */
export const INNER_LANE = 18;
/** Above a track's lanes, for the critical path. */
export const PADDING = 8;

export type Row = { top: number; height: number; label: string; title: string; isInner: boolean } & (
  { kind: "heading" } | { kind: "track"; track: number; lane: number } | { kind: "counter"; counter: number }
);

export type TrackRow = Extract<Row, { kind: "track" }>;

/** The top and height of the calls at one depth. */
export function laneOf({ top, lane }: TrackRow, depth: number): [number, number] {
  return depth === 0 ? [top + PADDING, lane - 1] : [top + PADDING + lane + (depth - 1) * INNER_LANE, INNER_LANE - 1];
}

export const canFold = (layout: Layout): boolean => layout.units.length > MANY;
export const isFolded = (layout: Layout): boolean => canFold(layout) && get("fold") !== "off";

export function opened(layout: Layout): number[] {
  return getNumbers("open") ?? layout.units.slice(0, OPEN_AT_FIRST);
}

/** While ranks are folded: those that were opened, the selected one, and whatever is no rank. */
export function shownTracks(trace: number, layout: Layout): number[] {
  const { tracks } = layout;
  const selected = selection(trace, layout)?.track ?? -1;
  const isWanted = (track: number) => !tracks[track]?.is_helper || get("helpers") === "on" || track === selected;
  const all = [...tracks.keys()].filter((track) => isWanted(track) && (embedded?.tracks[trace]?.has(track) ?? true));
  if (!isFolded(layout)) return all;
  const units = new Set(layout.units);
  const group = (track: number) =>
    tracks[track]?.rank === null ? `track ${track}` : `process ${tracks[track]?.process ?? -1}`;
  const open = new Set([...opened(layout), selected].map(group));
  return all.filter((track) => open.has(group(track)) || (tracks[track]?.rank === null && !units.has(track)));
}

/** Few lanes are made taller, to use the `room`. */
export function rowsOf(layout: Layout, shown: number[], room: number): Row[] {
  const groups = new Map<number, { tracks: number[]; counters: number[] }>();
  for (const track of shown) {
    const { process = 0, lanes = 0 } = layout.tracks[track] ?? {};
    const group = groups.get(process) ?? { tracks: [], counters: [] };
    if (lanes > 0) group.tracks.push(track);
    groups.set(process, group);
  }
  layout.counters.forEach(({ process }, counter) => groups.get(process)?.counters.push(counter));

  const place = (lane: number) => {
    const rows: Row[] = [];
    const top = () => (rows.at(-1)?.top ?? 0) + (rows.at(-1)?.height ?? 0);
    for (const [process, { tracks, counters }] of groups) {
      const { name = "", detail: title = "" } = layout.processes[process] ?? {};
      const isInner = tracks.length > 1 || counters.length > 0;
      if (isInner)
        rows.push({ kind: "heading", top: top(), height: HEADING_HEIGHT, label: name, title, isInner: false });
      for (const track of tracks) {
        const { name: own = "", lanes = 1, thread = 0 } = layout.tracks[track] ?? {};
        const height = PADDING + lane + (lanes - 1) * INNER_LANE + 2;
        rows.push({
          kind: "track",
          track,
          lane,
          top: top(),
          height,
          label: isInner ? own : name,
          title: thread ? `${title}, thread ${thread}` : title,
          isInner,
        });
      }
      for (const counter of counters) {
        const label = layout.counters[counter]?.name ?? "";
        rows.push({ kind: "counter", counter, top: top(), height: COUNTER_HEIGHT, label, title: label, isInner });
      }
    }
    return rows;
  };
  const least = place(0);
  const share = (room - heightOf(least)) / (least.filter((row) => row.kind === "track").length || 1);
  return place(Math.max(INNER_LANE, Math.min(TALLEST_LANE, Math.floor(share))));
}

export function heightOf(rows: Row[]): number {
  return (rows.at(-1)?.top ?? 0) + (rows.at(-1)?.height ?? 0);
}
