// The columns of the tables of CPU samples.

import type { Counts, Cpu, CpuRow } from "../answers";
import * as format from "../format";
import { href } from "../state";
import { codeShade } from "../theme";
import { SiteLink, Swatch } from "./links";
import { type Column, numbers, texts } from "./table";

export function cpuColumns<Row extends CpuRow>(cpu: Cpu, place = "Most at"): Column<Row>[] {
  const share = (ns: number) => format.percent(ns, cpu.total_ns);
  const name = (row: Row) => (
    <a
      class="name"
      title="Find it in the flame graph"
      href={href({ page: "flame", find: row.name, of: null, frame: null })}
    >
      <Swatch family={codeShade(row.name)} />
      {row.name}
    </a>
  );
  const where = (row: Row) => (row.line ? format.site(row) : format.fileName(row.library ?? ""));
  return [
    texts<Row>("Function", (row) => row.name, name),
    texts<Row>(place, where, (row) =>
      row.line ? <SiteLink location={row} /> : <span class="code">{where(row)}</span>,
    ),
    numbers<Row>("CPU time", (row) => row.self_ns, format.duration, true),
    numbers<Row>("Self", (row) => row.self_ns, share),
    numbers<Row>("With callees", (row) => row.total_ns, share),
  ];
}

/** An event that was not measured has no column, or an empty cell. */
export function eventColumns<Row extends Counts>(rows: Row[]): Column<Row>[] {
  const columns = (kind: keyof Counts, text: (value: number) => string) =>
    [...new Set(rows.flatMap((row) => Object.keys(row[kind])))].map((name) =>
      numbers<Row>(name, (row) => (Object.hasOwn(row[kind], name) ? (row[kind][name] ?? null) : null), text),
    );
  return [...columns("counts", format.count), ...columns("ratios", format.amount)];
}
