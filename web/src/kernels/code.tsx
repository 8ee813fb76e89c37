import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import * as format from "../format";
import { getNumbers, set } from "../state";
import type { Instruction, Kernel, Position } from "./answers";
import { Graph } from "./graph";
import { Rows } from "./rows";

const LINE = 20;

export function indexOf({ instructions }: Kernel, { address }: Position): number {
  return Math.max(
    0,
    instructions.findIndex((it) => it.address === address),
  );
}

function Pressure({ live, most }: { live: number | undefined; most: number }): JSX.Element {
  return (
    <span class="pressure" style={{ "--part": (live ?? 0) / most }}>
      {live}
    </span>
  );
}

function Source({
  kernel,
  shown,
  most,
}: {
  kernel: Kernel;
  shown: Instruction | undefined;
  most: number;
}): JSX.Element | null {
  const sources = new Map(Object.entries(kernel.sources));
  const file = shown?.file && sources.has(shown.file) ? shown.file : [...sources.keys()][0];
  // Each line's instruction with the most live registers.
  const peaks = useMemo(() => {
    const found = new Map<number | undefined, { index: number; live: number }>();
    kernel.instructions.forEach(({ file: own, line, live_vgprs: live }, index) => {
      if (own === file && live > (found.get(line)?.live ?? -1)) found.set(line, { index, live });
    });
    return found;
  }, [kernel, file]);
  const [first, lines] = sources.get(file ?? "") ?? [1, []];
  const current = shown?.file === file ? (shown?.line ?? 0) - first : -1;
  const line = (text: string, index: number) => {
    const peak = peaks.get(first + index);
    return (
      <button aria-current={index === current} disabled={!peak} onClick={() => peak && set({ at: peak.index })}>
        <Pressure live={peak?.live} most={most} />
        <span class="number">{first + index}</span>
        {text}
      </button>
    );
  };
  return file ? (
    <Rows title={format.fileName(file)} name="source" count={lines.length} height={LINE} focus={current}>
      {(from, to) => lines.slice(from, to).map((text, offset) => line(text, from + offset))}
    </Rows>
  ) : null;
}

/** Source, instructions and graph. Choosing in one shows the same place in the others. */
export function Code({ kernel }: { kernel: Kernel }): JSX.Element {
  const { instructions, peak } = kernel;
  const at = Math.min(getNumbers("at")?.[0] ?? (peak ? indexOf(kernel, peak) : 0), instructions.length - 1);
  const [shown, most] = [instructions[at], Math.max(peak?.live_vgprs ?? 1, 1)];
  const row = (it: Instruction, index: number) => (
    <button
      class={it.file && it.file === shown?.file && it.line === shown.line ? "akin" : undefined}
      aria-current={index === at}
      title={`${format.plural(it.live_vgprs, "VGPR")} and ${format.plural(it.live_sgprs, "SGPR")} are live`}
      onClick={() => set({ at: index })}
    >
      <Pressure live={it.live_vgprs} most={most} />
      <span class="number wide">{it.address.toString(16)}</span>
      <i class={`swatch is-${it.class}`} />
      {it.text}
    </button>
  );
  const title = (
    <>
      Instructions{" "}
      <span class="note">
        with their live VGPRs{instructions.some((it) => it.file) ? "" : "; this code has no source lines"}
      </span>
    </>
  );
  return (
    <div class="panes">
      <Source kernel={kernel} shown={shown} most={most} />
      <Rows title={title} name="instructions" count={instructions.length} height={LINE} focus={at}>
        {(from, to) => instructions.slice(from, to).map((it, offset) => row(it, from + offset))}
      </Rows>
      <Graph kernel={kernel} at={at} />
    </div>
  );
}
