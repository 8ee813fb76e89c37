import type { JSX } from "preact";
import type { Cpu, CpuRow } from "../answers";
import { useAnswer } from "../data";
import * as format from "../format";
import { Choice, chosen } from "../parts/choice";
import { cpuColumns, eventColumns } from "../parts/cpu";
import { Finder } from "../parts/finder";
import { Loaded } from "../parts/loaded";
import { Table, numbers, texts } from "../parts/table";
import type { PageProps } from "../routes";
import { matcher } from "../search";
import { get, inRange } from "../state";

const TABLES = { functions: "Functions", lines: "Hot lines", threads: "Threads" };

function Threads({ cpu }: { cpu: Cpu }): JSX.Element {
  type Row = Cpu["threads"][number];
  const text = (get("find") ?? "").toLowerCase();
  const who = (row: Row) =>
    format.who(row) + (row.rank !== null && row.thread !== row.pid ? `, thread ${row.thread}` : "");
  const most = (row: Row) => (row.function ? `${row.function} ${format.percent(row.function_ns, row.cpu_ns)}` : "");
  const columns = [
    texts<Row>("Who", who),
    texts<Row>("Name", (row) => row.name),
    numbers<Row>("CPU time", (row) => row.cpu_ns, format.duration, true),
    texts<Row>("Most in", most),
    ...eventColumns(cpu.threads),
  ];
  const rows = cpu.threads.filter((row) => `${who(row)} ${row.name} ${most(row)}`.toLowerCase().includes(text));
  return <Table name="threads" columns={columns} rows={rows} />;
}

function Tables({ cpu }: { cpu: Cpu }): JSX.Element {
  type Row = Cpu["functions"][number];
  const [table, matches] = [chosen("by", TABLES), matcher(get("find") ?? "")];
  if (table === "threads") return <Threads cpu={cpu} />;
  if (table === "lines") {
    return cpu.lines.length === 0 ? (
      <p class="empty">
        No sample has a source line. Build the program with <code>-g</code>, and record again.
      </p>
    ) : (
      <Table name="lines" columns={cpuColumns<CpuRow>(cpu, "Line")} rows={cpu.lines.filter(matches)} />
    );
  }
  const columns = [...cpuColumns<Row>(cpu), ...eventColumns(cpu.functions)];
  return <Table name="cpu" columns={columns} rows={cpu.functions.filter(matches)} />;
}

export function CpuPage({ trace }: PageProps): JSX.Element {
  const answer = useAnswer("cpu", inRange(trace));
  const cpu = answer.value;
  return (
    <div class="sheet wide">
      <div class="tools">
        <Finder />
        <Choice field="by" options={TABLES} />
        {cpu && (
          <span class="note">
            {format.duration(cpu.total_ns)} on CPUs{cpu.has_kernel ? "" : ", outside the kernel"}, sampled at{" "}
            {cpu.rate_hz} Hz.
          </span>
        )}
      </div>
      <Loaded answer={answer}>
        {(value) => (value ? <Tables cpu={value} /> : <p class="empty">No sample was taken in this time.</p>)}
      </Loaded>
    </div>
  );
}
