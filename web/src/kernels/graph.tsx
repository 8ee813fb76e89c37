import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import * as format from "../format";
import { set } from "../state";
import { type Block, type Kernel, where } from "./answers";
import { Rows } from "./rows";

const [ROW, BOX, LEFT, WIDTH, LANE, LANES] = [46, 30, 52, 176, 7, 6];

interface Edge {
  from: number;
  to: number;
  lane: number;
}

/** Those that do not go on to the next block. Each takes the nearest lane on its side that is free. */
function jumps(blocks: Block[]): Edge[] {
  const all = blocks.flatMap(({ successors }, from) =>
    successors.filter((to) => to !== from + 1).map((to) => ({ from, to, lane: 0 })),
  );
  const taken = [new Uint8Array(blocks.length), new Uint8Array(blocks.length)] as const;
  for (const edge of all.toSorted((a, b) => Math.abs(a.to - a.from) - Math.abs(b.to - b.from))) {
    const rows = taken[edge.to > edge.from ? 1 : 0].subarray(
      Math.min(edge.from, edge.to),
      Math.max(edge.from, edge.to) + 1,
    );
    edge.lane = Math.min(rows.reduce((most, lane) => Math.max(most, lane), 0) + 1, LANES);
    rows.fill(edge.lane);
  }
  return all;
}

/** The blocks in the order of their addresses, with jumps back on the left and forward on the right. */
export function Graph({ kernel, at }: { kernel: Kernel; at: number }): JSX.Element {
  const { blocks, instructions } = kernel;
  const edges = useMemo(() => jumps(blocks), [blocks]);
  const chosen = blocks.findIndex((block) => at < block.end);
  const draw = (first: number, end: number) => {
    const y = (block: number) => (block - first) * ROW + 8;
    const jump = ({ from, to, lane }: Edge) => {
      const [side, away] = to > from ? [LEFT + WIDTH, 1] : [LEFT, -1];
      const path = `M${side} ${y(from) + BOX - 7}h${away * (4 + lane * LANE)}V${y(to) + 7}H${side}m${away * 5} -3l${-away * 5} 3l${away * 5} 3`;
      return <path class={to > from ? "edge" : "edge back"} aria-current={from === chosen} d={path} />;
    };
    const box = (block: Block, offset: number) => {
      const index = first + offset;
      const own = instructions.slice(block.first, block.end);
      const place = own.find((it) => it.file) ?? own[0];
      return (
        <g class="block" aria-current={index === chosen} onClick={() => set({ at: block.first })}>
          <title>
            {block.function ??
              `${format.plural(own.length, "instruction")}, in ${format.plural(block.loop_depth, "loop")}`}
          </title>
          <rect
            class={`depth-${Math.min(block.loop_depth, 3)}`}
            x={LEFT}
            y={y(index)}
            width={WIDTH}
            height={BOX}
            rx={5}
          />
          <text x={LEFT + 8} y={y(index) + 19}>
            {place && where(place).slice(-18)}
          </text>
          <text class="size" x={LEFT + WIDTH - 8} y={y(index) + 19} text-anchor="end">
            {own.length}
          </text>
          {block.successors.includes(index + 1) && (
            <path class="edge" d={`M${LEFT + WIDTH / 2} ${y(index) + BOX}V${y(index + 1)}m-3 -5l3 5l3 -5`} />
          )}
        </g>
      );
    };
    return (
      <svg width={2 * LEFT + WIDTH} height={(end - first) * ROW}>
        {edges.filter(({ from, to }) => Math.max(from, to) >= first && Math.min(from, to) < end).map(jump)}
        {blocks.slice(first, end).map(box)}
      </svg>
    );
  };
  return (
    <Rows title="Control flow" name="graph" count={blocks.length} height={ROW} focus={chosen}>
      {draw}
    </Rows>
  );
}
