import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import * as format from "../format";
import { Rows } from "../kernels/rows";
import { set } from "../state";
import { COLOURS, type Figures, type Stalls } from "./answers";

const LINE = 20;

const figures = (it: Figures) =>
  `${format.plural(it.hits, "hit")}; cycles: ${format.count(it.latency)} of latency, ` +
  `${format.count(it.stall)} stalled, ${format.count(it.idle)} idle before`;

/** Source and instructions, each with its share of the waiting. Choosing in one moves the other. */
export function Code({ stalls, at, whole }: { stalls: Stalls; at: number; whole: number }): JSX.Element {
  const { instructions, functions } = stalls;
  const shown = instructions[at];
  const most = useMemo(() => [...stalls.lines, ...instructions].reduce((a, b) => Math.max(a, b.waited), 1), [stalls]);
  const bar = (waited = 0) => (
    <span class="pressure" style={{ "--part": waited / most }}>
      {waited / whole >= 0.0005 && format.percent(waited, whole)}
    </span>
  );
  const lines = useMemo(
    () => new Map(stalls.lines.filter((it) => it.file === shown?.file).map((it) => [it.line, it])),
    [stalls, shown?.file],
  );
  const [first, texts] = new Map(Object.entries(stalls.sources)).get(shown?.file ?? "") ?? [1, []];
  const line = (text: string, number: number) => {
    const own = lines.get(number);
    return (
      <button
        aria-current={number === shown?.line}
        disabled={!own}
        title={own && figures(own)}
        onClick={() => own && set({ at: own.instruction })}
      >
        {bar(own?.waited)}
        <span class="number">{number}</span>
        {text}
      </button>
    );
  };
  const row = (index: number) => {
    const it = instructions[index];
    return (
      it && (
        <button
          class={it.file && it.file === shown?.file && it.line === shown.line ? "akin" : undefined}
          aria-current={index === at}
          disabled={it.hits === 0}
          title={figures(it)}
          onClick={() => set({ at: index })}
        >
          {bar(it.waited)}
          <span class="number wide">{it.address.toString(16)}</span>
          <i class="swatch" style={{ background: it.cause ? `var(--${COLOURS[it.cause]})` : "none" }} />
          {it.text}
          {index === shown?.waits_for && <span class="limit">awaited</span>}
        </button>
      )
    );
  };
  const title = (
    <>
      {functions[shown?.function ?? 0]?.name} <span class="note">{shown && figures(shown)}</span>
    </>
  );
  return (
    <div class="panes">
      {texts.length > 0 && shown?.file && (
        <Rows
          title={format.fileName(shown.file)}
          name="source"
          count={texts.length}
          height={LINE}
          focus={(shown.line ?? 0) - first}
        >
          {(from, to) => texts.slice(from, to).map((text, offset) => line(text, first + from + offset))}
        </Rows>
      )}
      <Rows title={title} name="instructions" count={instructions.length} height={LINE} focus={at}>
        {(from, to) => Array.from({ length: to - from }, (_, offset) => row(from + offset))}
      </Rows>
    </div>
  );
}
