// A thread's lane of CPU samples.

import type { Run, Stack, Tile } from "../answers";
import * as format from "../format";
import type { Pen } from "../parts/canvas";
import { matcher } from "../search";
import { get } from "../state";
import { codeShade, colour } from "../theme";
import { type Scene, extent, write } from "./paint";
import type { Row } from "./rows";

const MARK_WIDTH = 3;

function runsOf(tile: Tile, lane: number): Run[] {
  return tile.samples.lanes.find((each) => each.lane === lane)?.runs ?? [];
}

export function paintSamples(pen: Pen, { scale, tile }: Scene, row: Extract<Row, { kind: "samples" }>): void {
  const [runs, text] = [runsOf(tile, row.lane), get("find")];
  const [matches, top, lane] = [text ? matcher(text) : null, row.top + 1, row.height - 4];
  runs.forEach(([start, end, ns, node], at) => {
    const stack = tile.samples.stacks[node];
    if (!stack || end < scale.span[0] || start > scale.span[1]) return;
    const [left, width] = extent(scale, start, end);
    const isMark = start === end;
    // Height stands for the share of the time that the thread was on a CPU.
    const height = isMark || ns > 0.85 * (end - start) ? lane : Math.max(3, Math.round((lane * ns) / (end - start)));
    pen.globalAlpha = matches && !matches(stack) ? 0.15 : 1;
    pen.fillStyle = colour(isMark ? "faint" : stack.is_users ? codeShade(stack.name) : "frame");
    pen.fillRect(left, top + lane - height, isMark ? MARK_WIDTH : width > 4 ? width - 1 : width, height);
    const room = isMark ? scale.x(runs[at + 1]?.[0] ?? scale.span[1]) - left : width;
    pen.fillStyle = colour("ink");
    write(pen, stack.name, Math.max(left, 0) + 5, top + lane / 2, room - 10);
  });
  pen.globalAlpha = 1;
}

export function runAt(tile: Tile, lane: number, time: number, near: number): [Run, Stack] | undefined {
  const distance = ([start, end]: Run) => Math.max(start - time, time - end, 0);
  const [run] = runsOf(tile, lane)
    .filter((each) => distance(each) <= near)
    .sort((a, b) => distance(a) - distance(b));
  const stack = run && tile.samples.stacks[run[3]];
  return stack && [run, stack];
}

export function describeRun([[start, end, ns], stack]: [Run, Stack]): string[] {
  const time = start === end ? "one sample" : `about ${format.duration(ns)} on a CPU`;
  return [stack.name, time, format.site(stack), ...stack.callers.map((name) => `in ${name}`)];
}
