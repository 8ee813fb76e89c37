import type { Tile } from "../answers";

/** A call or, where `calls` is more than 1, several under the site that had the most time. */
export interface Slice {
  start: number;
  end: number;
  site: number;
  depth: number;
  /** The part of it that is in calls. */
  busy: number;
  calls: number;
}

const unpacked = new WeakMap<number[], Slice[]>();

export function slicesOf(tile: Tile, track: number): Slice[] {
  const numbers = tile.tracks.find((each) => each.track === track)?.slices ?? [];
  let slices = unpacked.get(numbers);
  if (!slices) {
    slices = [];
    const field = (at: number) => numbers[at] ?? 0;
    for (let at = 0, start = 0; at < numbers.length; at += 6) {
      start += field(at);
      slices.push({
        start,
        end: start + field(at + 1),
        site: field(at + 2),
        depth: field(at + 3),
        busy: field(at + 4) / 100,
        calls: field(at + 5),
      });
    }
    unpacked.set(numbers, slices);
  }
  return slices;
}
