import type { JSX } from "preact";
import { useAnswer } from "../data";
import * as format from "../format";
import { type Kernel, type KernelRow, type Position, RESOURCES, type Summary, where } from "../kernels/answers";
import { Code, indexOf } from "../kernels/code";
import { CurveChart } from "../kernels/curve";
import { SimulatedRun } from "../kernels/simulated";
import { Finder } from "../parts/finder";
import { Loaded } from "../parts/loaded";
import { Table, numbers, texts } from "../parts/table";
import { matcher } from "../search";
import { get, getNumbers, href } from "../state";

const FIRST_ROWS = 6;

const limits = (kernel: Summary) => (kernel.limited_by ?? []).map((it) => RESOURCES[it]).join(" and ");
const unlessZero = (count: number) => (count > 0 ? format.count(count) : "");

/** The analysed kernel that a trace means by this name, or -1. */
export function kernelNamed(rows: KernelRow[], name: string): number {
  const whole = name.replace(/( \[clone \.kd\]|\.kd)$/, "");
  const exact = rows.findIndex((row) => row.name === whole || row.symbol === whole);
  return exact >= 0 ? exact : rows.findIndex((row) => row.bare_name === whole);
}

function List({ rows, chosen }: { rows: KernelRow[]; chosen: number }): JSX.Element {
  type Row = KernelRow & { index: number };
  const link = (row: Row) => (
    <a class="name" href={href({ kernel: row.index, at: null })} aria-current={row.index === chosen}>
      {row.name}
    </a>
  );
  const columns = [
    texts<Row>("Kernel", (row) => row.name, link),
    texts<Row>("Target", (row) => row.target),
    numbers<Row>("Waves", (row) => row.waves_per_simd ?? null, format.count),
    texts<Row>("Limited by", limits),
    numbers<Row>("VGPRs", (row) => row.vgprs, format.count),
    numbers<Row>("SGPRs", (row) => row.sgprs, format.count),
    numbers<Row>("LDS", (row) => row.lds_bytes, unlessZero),
    numbers<Row>("Scratch", (row) => row.scratch_bytes, unlessZero),
    numbers<Row>("Spills", (row) => row.vgpr_spills + row.sgpr_spills, unlessZero),
    numbers<Row>("Advice", (row) => row.advice.length, unlessZero),
  ];
  const found = rows.map((row, index) => ({ ...row, index })).filter(matcher(get("find") ?? ""));
  return (
    <>
      {(rows.length > FIRST_ROWS || get("find")) && (
        <div class="tools">
          <Finder />
        </div>
      )}
      <Table name="code" columns={columns} rows={found} first={FIRST_ROWS} />
    </>
  );
}

function Shown({ kernel }: { kernel: Kernel }): JSX.Element {
  const simulated = useAnswer("reports", {}).value?.simulated;
  const profile = simulated?.kernels.find((it) => it.symbol === kernel.symbol && it.target === kernel.target);
  const errors = simulated?.errors.filter((it) => it.kernel === kernel.name) ?? [];
  type Loop = Kernel["loops"][number];
  const { waves_per_simd: waves, max_waves_per_simd: most = 1, peak } = kernel;
  const link = (position: Position) => (
    <a class="code" href={href({ at: indexOf(kernel, position) })}>
      {where(position)}
    </a>
  );
  const loops = [
    texts<Loop>("Loop at", where, (row) => [" · ".repeat(Math.min(row.depth - 1, 8)), link(row)]),
    numbers<Loop>("Instructions", (row) => row.instructions, format.count),
    numbers<Loop>("Live VGPRs", (row) => row.live_vgprs, format.count),
    ...Object.keys(kernel.mix).map((name) =>
      numbers<Loop>(name === "lds" ? "LDS" : name.replace("_", " "), (row) => row.mix[name] ?? 0, unlessZero),
    ),
  ];
  return (
    <>
      <h2 class="command">
        {kernel.name} <span class="note">{kernel.target}</span>
      </h2>
      {waves === undefined ? (
        <p class="empty">This target is unknown, so there are only the kernel's registers and memory.</p>
      ) : (
        <>
          {profile && [
            <SimulatedRun kernel={kernel} profile={profile} errors={errors} />,
            <Code kernel={kernel} profile={profile} first={errors[0] ?? profile.advice[0]} />,
            <h2>Occupancy</h2>,
          ]}
          <p class="verdict">
            <b>
              {waves} of {most} waves
            </b>{" "}
            on each SIMD{limits(kernel) && `, limited by ${limits(kernel)}`}
            {kernel.next_step && `; ${kernel.next_step}`}. {peak && <>The most VGPRs are live at {link(peak)}.</>}
          </p>
          <ul class="findings">
            {kernel.advice.map((advice) => (
              <li>
                <a href={href({ at: indexOf(kernel, advice) })}>
                  <span class="sentence">{advice.sentence}</span>
                </a>
              </li>
            ))}
          </ul>
          <div class="curves">
            {kernel.curves.map((curve) => (
              <CurveChart
                curve={curve}
                waves={waves}
                most={most}
                isLimit={kernel.limited_by?.includes(curve.resource) ?? false}
              />
            ))}
          </div>
          {!profile && <Code kernel={kernel} first={peak ?? undefined} />}
          {kernel.loops.length > 0 && [
            <h2>Loops</h2>,
            <Table name="loops" columns={loops} rows={kernel.loops} first={20} />,
          ]}
        </>
      )}
    </>
  );
}

export function KernelsPage(): JSX.Element {
  const all = useAnswer("kernels", {});
  const chosen = Math.min(getNumbers("kernel")?.[0] ?? 0, (all.value?.length ?? 0) - 1);
  const kernel = useAnswer("kernel", chosen >= 0 ? { kernel: chosen } : null);
  return (
    <div class="sheet wide">
      <Loaded answer={all}>{(rows) => <List rows={rows} chosen={chosen} />}</Loaded>
      <Loaded answer={kernel}>{(found) => <Shown key={`${found.symbol} ${found.target}`} kernel={found} />}</Loaded>
    </div>
  );
}
