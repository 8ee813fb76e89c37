// Two traces side by side, on one time scale, and what changed from the first to the second.

import type { JSX } from "preact";
import type { Change, Diff, Layout } from "../answers";
import { statuses, useAnswer } from "../data";
import * as format from "../format";
import { Loaded } from "../parts/loaded";
import { type Column, Table, numbers, texts } from "../parts/table";
import { Efficiencies, Findings } from "../parts/verdict";
import { inRange } from "../state";
import { Board } from "../timeline/board";
import { useViewKeys } from "../timeline/keys";

const signed = (ns: number) => (ns > 0 ? "+" : ns < 0 ? "−" : "") + format.duration(Math.abs(ns));

function Side({ trace, layout, length }: { trace: number; layout: Layout; length: number }): JSX.Element {
  return (
    <section class="side">
      <h2>
        {trace === 0 ? "Before" : "After"}: {format.fileName(statuses.value[trace]?.name ?? "")},{" "}
        {format.duration(layout.duration_ns)}
      </h2>
      <p class="code note" title={format.command(layout.command)}>
        {format.command(layout.command)}
      </p>
      <Board trace={trace} layout={layout} length={length} />
      <Loaded answer={useAnswer("answers", inRange(trace))}>
        {(answers) => [
          <Efficiencies answers={answers} />,
          <Findings trace={trace} layout={layout} answers={answers} />,
        ]}
      </Loaded>
    </section>
  );
}

function Changes({ diff }: { diff: Diff }): JSX.Element {
  const table = (name: string, rows: Change[], ...place: Column<Change>[]) => {
    const columns = [
      texts<Change>("Function", (row) => row.name),
      ...place,
      numbers<Change>("Change", (row) => row.change_ns, signed, true),
      numbers<Change>("Before", (row) => row.before_ns, format.duration),
      numbers<Change>("After", (row) => row.after_ns, format.duration),
      ...(rows === diff.cpu
        ? []
        : [
            numbers<Change>("Calls before", (row) => row.before_calls, format.count),
            numbers<Change>("Calls after", (row) => row.after_calls, format.count),
          ]),
    ];
    return (
      rows.length > 0 && [
        <h2>Self time by {name}</h2>,
        <Table name={`${name}-changes`} columns={columns} rows={rows} first={10} />,
      ]
    );
  };
  type Time = Diff["duration"] & { name: string };
  const titles = { mean: "mean", p50: "median", p95: "95%", p99: "99%", slowest: "slowest 1%" } as const;
  const frames = Object.entries(titles).flatMap(([field, name]) =>
    diff.frames ? [{ name, ...diff.frames[field as keyof typeof titles] }] : [],
  );
  const frameColumns = [
    texts<Time>("Frame", (row) => row.name),
    numbers<Time>("Change", (row) => row.change_ns, signed, true),
    numbers<Time>("Before", (row) => row.before_ns, format.duration),
    numbers<Time>("After", (row) => row.after_ns, format.duration),
  ];
  return (
    <>
      {diff.frames && [<h2>Frame times</h2>, <Table name="frame-changes" columns={frameColumns} rows={frames} />]}
      {[
        table("function", diff.functions),
        table("site", diff.sites, texts("Site", format.site)),
        table("kernel", diff.kernels),
        table("sampled function", diff.cpu),
      ]}
    </>
  );
}

export function ComparePage(): JSX.Element {
  const [before, after] = [useAnswer("layout", { trace: 0 }).value, useAnswer("layout", { trace: 1 }).value];
  const diff = useAnswer("diff", inRange(0));
  const length = Math.max(before?.duration_ns ?? 0, after?.duration_ns ?? 0);
  useViewKeys(length);
  if (!before || !after) return <div class="sheet" />;
  const change = after.duration_ns - before.duration_ns;
  return (
    <div class="sheet full">
      <h1>
        The second run is {format.duration(Math.abs(change))} ({format.percent(Math.abs(change), before.duration_ns)}){" "}
        {change > 0 ? "longer" : "shorter"}
      </h1>
      <div class="sides">
        {[before, after].map((layout, trace) => (
          <Side trace={trace} layout={layout} length={length} />
        ))}
      </div>
      <Loaded answer={diff}>{(value) => <Changes diff={value} />}</Loaded>
    </div>
  );
}
