// Which tracks are shown, and where.

import type { Layout } from "../answers";
import { embedded } from "../embedded";
import { get, getNumbers } from "../state";
import { selection } from "./view";

/** More ranks than this are folded into the heat map. */
const MANY = 16;
const OPEN_AT_FIRST = 4;
const [TALLEST_LANE, COUNTER_HEIGHT, HEADING_HEIGHT, SAMPLES_HEIGHT] = [56, 48, 24, 22];
/** The height of each lane of nested calls, and the least of the outermost. */
export const INNER_LANE = 18;
/** Above a track's lanes, for the critical path. */
export const PADDING = 8;

export type Row = { top: number; height: number; label: string; title: string; isInner: boolean } & (
  | { kind: "heading" }
  | { kind: "track"; track: number; lane: number }
  | { kind: "samples"; lane: number }
  | { kind: "counter"; counter: number }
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

/** Those of shown threads, of their processes' other threads, and of processes that made no call. */
function shownLanes(trace: number, layout: Layout, shown: number[]): number[] {
  if (get("samples") === "off") return [];
  const [tracks, traced] = [new Set(shown), new Set(layout.tracks.map(({ process }) => process))];
  const processes = new Set(shown.map((track) => layout.tracks[track]?.process));
  return layout.lanes.flatMap(({ process, track, is_helper }, lane) => {
    const isShown = track === null ? processes.has(process) || !traced.has(process) : tracks.has(track);
    return isShown && (!is_helper || get("helpers") === "on") && (embedded?.lanes[trace]?.has(lane) ?? true)
      ? [lane]
      : [];
  });
}

interface Group {
  tracks: number[];
  /** The sampled threads that have no track. */
  lanes: number[];
  counters: number[];
}

/** Few lanes are made taller, to use the `room`. */
export function rowsOf(trace: number, layout: Layout, room: number): Row[] {
  const groups = new Map<number, Group>();
  const groupOf = (process = 0) => {
    const group = groups.get(process) ?? { tracks: [], lanes: [], counters: [] };
    groups.set(process, group);
    return group;
  };
  const [shown, laneOfTrack] = [shownTracks(trace, layout), new Map<number, number>()];
  for (const track of shown) {
    const { process, lanes = 0 } = layout.tracks[track] ?? {};
    groupOf(process).tracks.push(...(lanes > 0 ? [track] : []));
  }
  for (const lane of shownLanes(trace, layout, shown)) {
    const { process, track = null } = layout.lanes[lane] ?? {};
    if (track === null) groupOf(process).lanes.push(lane);
    else laneOfTrack.set(track, lane);
  }
  layout.counters.forEach(({ process }, counter) => groups.get(process)?.counters.push(counter));
  const isOfSensors = ([, { counters }]: [number, Group]) => layout.counters[counters[0] ?? -1]?.is_sensor ?? false;
  const ordered = [...groups].sort((a, b) => Number(isOfSensors(a)) - Number(isOfSensors(b)));

  const place = (lane: number) => {
    const rows: Row[] = [];
    for (const [process, { tracks, lanes, counters }] of ordered) {
      const { name = "", detail: title = "" } = layout.processes[process] ?? {};
      const isInner = tracks.length + lanes.length > 1 || counters.length > 0;
      const at = (height: number, label: string) => ({ top: heightOf(rows), height, label, title, isInner });
      if (isInner) rows.push({ kind: "heading", ...at(HEADING_HEIGHT, name), isInner: false });
      for (const track of tracks) {
        const { name: own = "", lanes: depth = 1, thread = 0 } = layout.tracks[track] ?? {};
        const row = at(PADDING + lane + (depth - 1) * INNER_LANE + 2, isInner ? own : name);
        rows.push({ kind: "track", track, lane, ...row, title: thread ? `${title}, thread ${thread}` : title });
        const sampled = laneOfTrack.get(track);
        if (sampled !== undefined)
          rows.push({ kind: "samples", lane: sampled, ...at(SAMPLES_HEIGHT, "CPU"), isInner: true });
      }
      for (const own of lanes) {
        rows.push({
          kind: "samples",
          lane: own,
          ...at(SAMPLES_HEIGHT, isInner ? (layout.lanes[own]?.name ?? "") : name),
        });
      }
      for (const counter of counters) {
        const label = layout.counters[counter]?.name ?? "";
        rows.push({ kind: "counter", counter, ...at(COUNTER_HEIGHT, label), title: label });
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
