// Answers from the data inside a file that `--html` wrote. They are all for the whole run.

import type { Details, Heat, Position, Question, Routes, Source, Status, Tile } from "./answers";
import { matcher } from "./search";
import { type Slice, slicesOf } from "./timeline/slices";

interface Trace extends Pick<
  Routes,
  "layout" | "answers" | "profile" | "flames" | "cpu" | "power" | "devices" | "frames" | "matrix"
> {
  status: Status;
  chosen_frames: NonNullable<Routes["frame"]>[];
  sources: Record<string, Source>;
  activity: Heat;
  heat: Heat;
}

interface Data {
  traces: Trace[];
  tiles: Tile[];
  diff: Routes["diff"] | null;
  kernels: Routes["kernels"];
  shown: Routes["kernel"][];
  reports: Routes["reports"];
}

const NO_SOURCE: Source = { parts: [], is_newer_than_trace: false, problem: "This file holds none of that source." };

const order = (a: Position, b: Position) => a.time - b.time || a.track - b.track || a.depth - b.depth;

function call(tile: Tile, at: Position, near: number): Details | null {
  const distance = (slice: Slice) =>
    slice.start === at.time ? -1 : Math.max(slice.start - at.time, at.time - slice.end, 0);
  let best: Slice | undefined;
  for (const slice of slicesOf(tile, at.track)) {
    if (slice.depth === at.depth && distance(slice) <= (best ? distance(best) : near)) best = slice;
  }
  if (!best) return null;
  const { start, end, site, calls, busy } = best;
  const outcome = calls > 1 ? "merged" : "returned";
  return {
    ...at,
    time: start,
    end,
    site,
    calls,
    outcome,
    total_ns: (end - start) * busy,
    self_ns: null,
    arguments: [],
    callers: [],
    partner: null,
    full_name: null,
  };
}

function find(trace: Trace, tile: Tile, from: Position, question: Question): Position | null {
  const wanted = trace.layout.sites.map(matcher(String(question.text ?? "")));
  const direction = question.backwards ? -1 : 1;
  let best: Position | null = null;
  for (const { track } of tile.tracks.filter(({ track }) => !question.on_track || track === from.track)) {
    for (const { start, depth, site } of slicesOf(tile, track)) {
      const at = { time: start, track, depth };
      if (wanted[site] && direction * order(at, from) > 0 && (!best || direction * order(at, best) < 0)) best = at;
    }
  }
  return best;
}

function answer(data: Data, route: keyof Routes, question: Question): Routes[keyof Routes] {
  if (route === "status") return data.traces.map((each) => each.status);
  if (route === "kernels" || route === "reports") return data[route];
  if (route === "kernel") {
    const kernel = data.shown[Number(question.kernel)];
    if (!kernel) throw new Error("This file has no such kernel.");
    return kernel;
  }
  const [trace, tile] = [data.traces[Number(question.trace ?? 0)], data.tiles[Number(question.trace ?? 0)]];
  if (!trace || !tile) throw new Error("This file has no such trace.");
  const position = { time: Number(question.time), track: Number(question.track), depth: Number(question.depth) };
  switch (route) {
    case "diff":
      return data.diff;
    case "source":
      return new Map(Object.entries(trace.sources)).get(String(question.file)) ?? NO_SOURCE;
    case "frame":
      return trace.chosen_frames.find((it) => it.frame === Number(question.frame)) ?? null;
    case "tables":
      return [];
    case "tile":
      return tile;
    case "heat":
      return question.rows === 1 ? trace.activity : trace.heat;
    case "call":
      return call(tile, position, Number(question.near ?? 0));
    case "find":
      return find(trace, tile, position, question);
    default:
      return trace[route];
  }
}

function open(json: string) {
  const data = JSON.parse(json) as Data;
  return {
    answer: (route: keyof Routes, question: Question) => answer(data, route, question),
    resolution_ns: data.tiles[0]?.quantum_ns ?? 1,
    /** A file of very many tracks holds the calls of a few. */
    tracks: data.tiles.map((tile) => new Set(tile.tracks.map(({ track }) => track))),
    lanes: data.tiles.map((tile) => new Set(tile.samples.lanes.map(({ lane }) => lane))),
  };
}

const json = document.getElementById("data")?.textContent;
export const embedded = json ? open(json) : null;
