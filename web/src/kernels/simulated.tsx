// What the simulator counted and found, as crates/sim-report/src/report.rs gives it.

import type { JSX } from "preact";
import * as format from "../format";
import { Table, numbers, texts } from "../parts/table";
import { href } from "../state";
import { type Kernel, type Position, where } from "./answers";
import { indexOf } from "./code";

export interface Counts {
  executions: number;
  vector_executions: number;
  active_lanes: number;
  lds_passes: number;
  bank_conflicts: number;
  transactions: number;
  ideal_transactions: number;
}

type Line = Counts & { file: string; line: number };

export interface Profile extends Counts {
  name: string;
  symbol: string;
  target: string;
  wave_size: number;
  waves: number;
  is_complete: boolean;
  advice: (Position & { sentence: string })[];
  lines: Line[];
  instructions: (Position & Counts)[];
}

export interface Simulated {
  kernels: Profile[];
  errors: (Position & { kernel: string; sentence: string; count: number })[];
}

/** From 0 to 1, or null where nothing works on lanes. */
export const lanesOn = (it: Counts, { wave_size: size }: Profile): number | null =>
  it.vector_executions > 0 ? it.active_lanes / it.vector_executions / size : null;

export function SimulatedRun({
  kernel,
  profile,
  errors,
}: {
  kernel: Kernel;
  profile: Profile;
  errors: Simulated["errors"];
}): JSX.Element {
  const first = ({ file, line }: Line) => kernel.instructions.findIndex((it) => it.file === file && it.line === line);
  const name = (row: Line) => where({ address: 0, ...row });
  const link = (row: Line) => (
    <a class="code" href={href({ at: Math.max(first(row), 0) })}>
      {name(row)}
    </a>
  );
  const columns = [
    texts<Line>("Line", name, link),
    numbers<Line>("Executions", (row) => row.executions, format.count, true),
    numbers<Line>("Lanes on", (row) => lanesOn(row, profile), format.percent),
    numbers<Line>("Bank conflicts", (row) => (row.lds_passes > 0 ? row.bank_conflicts : null), format.count),
    numbers<Line>("Transactions", (row) => row.transactions || null, format.count),
    numbers<Line>("Ideal", (row) => row.ideal_transactions || null, format.count),
  ];
  const item = (position: Position, sentence: string, kind?: string) => (
    <li class={kind}>
      <a href={href({ at: indexOf(kernel, position) })}>
        <span class="sentence">{sentence}</span>
      </a>
    </li>
  );
  return (
    <section class="simulated" aria-label="Simulated run">
      <p class="verdict">
        On the simulator, {format.plural(profile.waves, "wave")} ran{" "}
        <b>{format.plural(profile.executions, "instruction")}</b>
        {profile.is_complete ? "" : " before the kernel was stopped"}, with{" "}
        {format.percent(lanesOn(profile, profile) ?? 0)} of lanes on.{" "}
        <span class="note">These are counts, not times.</span>
      </p>
      <ul class="findings">
        {errors.map((it) =>
          item(
            it,
            `${where(it)}: ${it.sentence}${it.count > 1 ? ` (${format.count(it.count)} times in all)` : ""}`,
            "is-error",
          ),
        )}
        {profile.advice.map((it) => item(it, it.sentence))}
      </ul>
      {profile.lines.length > 0 && <Table name="lines" columns={columns} rows={profile.lines} first={5} />}
    </section>
  );
}
