import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import * as format from "../format";
import { Choice, chosen } from "../parts/choice";
import { getNumbers, set } from "../state";
import type { Instruction, Kernel, Position } from "./answers";
import { GAUGES, type Gauge, type Reading, gaugeOf } from "./gauges";
import { Graph } from "./graph";
import { Rows } from "./rows";
import type { Profile } from "./simulated";

const LINE = 20;

export function indexOf({ instructions }: Kernel, { address }: Position): number {
  return Math.max(
    0,
    instructions.findIndex((it) => it.address === address),
  );
}

function Margin({ reading, most }: { reading: Reading | undefined; most: number }): JSX.Element {
  return (
    <span class="pressure" style={{ "--part": (reading?.value ?? 0) / most }}>
      {reading?.text}
    </span>
  );
}

const highest = (all: Iterable<Reading | undefined>) =>
  [...all].reduce((most, it) => Math.max(most, it?.value ?? 0), 1);

function Source({
  kernel,
  shown,
  gauge,
}: {
  kernel: Kernel;
  shown: Instruction | undefined;
  gauge: Gauge;
}): JSX.Element | null {
  const sources = new Map(Object.entries(kernel.sources));
  const file = shown?.file && sources.has(shown.file) ? shown.file : [...sources.keys()][0];
  // Each line's instruction with the highest figure, and the line's own figure.
  const [peaks, most] = useMemo(() => {
    const found = new Map<number, { index: number; value: number; reading: Reading | undefined }>();
    kernel.instructions.forEach(({ file: own, line = 0 }, index) => {
      const [reading, value] = [gauge.instructions[index], gauge.instructions[index]?.value ?? -1];
      if (own && own === file && value > (found.get(line)?.value ?? -2)) {
        found.set(line, { index, value, reading: gauge.line(own, line) ?? reading });
      }
    });
    return [found, highest([...found.values()].map((it) => it.reading))];
  }, [kernel, file, gauge]);
  const [first, lines] = sources.get(file ?? "") ?? [1, []];
  const current = shown?.file === file ? (shown?.line ?? 0) - first : -1;
  const line = (text: string, index: number) => {
    const peak = peaks.get(first + index);
    return (
      <button aria-current={index === current} disabled={!peak} onClick={() => peak && set({ at: peak.index })}>
        <Margin reading={peak?.reading} most={most} />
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

interface Props {
  kernel: Kernel;
  profile?: Profile;
  /** What is shown until something is chosen. */
  first: Position | undefined;
}

/** Source, instructions and graph. Choosing in one shows the same place in the others. */
export function Code({ kernel, profile, first }: Props): JSX.Element {
  const { instructions } = kernel;
  const at = Math.min(getNumbers("at")?.[0] ?? (first ? indexOf(kernel, first) : 0), instructions.length - 1);
  const name = chosen("margin", GAUGES);
  const gauge = useMemo(() => gaugeOf(kernel, profile, name), [kernel, profile, name]);
  const [shown, most] = [instructions[at], useMemo(() => highest(gauge.instructions), [gauge])];
  const row = (it: Instruction, index: number) => (
    <button
      class={it.file && it.file === shown?.file && it.line === shown.line ? "akin" : undefined}
      aria-current={index === at}
      title={`${format.plural(it.live_vgprs, "VGPR")} and ${format.plural(it.live_sgprs, "SGPR")} are live`}
      onClick={() => set({ at: index })}
    >
      <Margin reading={gauge.instructions[index]} most={most} />
      <span class="number wide">{it.address.toString(16)}</span>
      <i class={`swatch is-${it.class}`} />
      {it.text}
    </button>
  );
  const title = (
    <>
      Instructions{" "}
      <span class="note">
        with their {gauge.caption}
        {instructions.some((it) => it.file) ? "" : "; this code has no source lines"}
      </span>
    </>
  );
  return (
    <>
      {profile && (
        <div class="tools">
          <Choice field="margin" options={GAUGES} />
        </div>
      )}
      <div class={profile ? "panes has-counts" : "panes"}>
        <Source kernel={kernel} shown={shown} gauge={gauge} />
        <Rows title={title} name="instructions" count={instructions.length} height={LINE} focus={at}>
          {(from, to) => instructions.slice(from, to).map((it, offset) => row(it, from + offset))}
        </Rows>
        <Graph kernel={kernel} at={at} />
      </div>
    </>
  );
}
