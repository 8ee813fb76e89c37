import type { JSX } from "preact";
import { type Answers, type Layout, type Times, type Wait, hasCalls } from "../answers";
import { useAnswer } from "../data";
import { embedded } from "../embedded";
import * as format from "../format";
import { cpuColumns } from "../parts/cpu";
import { SiteLink, toWait } from "../parts/links";
import { Loaded } from "../parts/loaded";
import { Table, numbers, texts } from "../parts/table";
import { nameColumn, timeColumns } from "../parts/times";
import { Efficiencies, Findings } from "../parts/verdict";
import type { PageProps } from "../routes";
import { href, inRange } from "../state";

const FIRST_ROWS = 8;

function ending({ state, exit_code, signal }: Answers): string {
  if (state !== "finished") return state === "running" ? "still running when it was read" : "cut short";
  return signal !== null ? `killed by signal ${signal}` : exit_code !== null ? `exit status ${exit_code}` : "";
}

function facts(layout: Layout, answers?: Answers): string[] {
  const hasRanks = layout.tracks.some((track) => track.rank !== null);
  const untracked = layout.lanes.filter((lane) => lane.track === null && !lane.is_helper).length;
  const started = new Date(layout.started_unix_ms).toLocaleString(undefined, {
    dateStyle: "medium",
    timeStyle: "short",
  });
  return [
    format.duration(layout.duration_ns),
    format.plural(layout.units.length + (hasRanks ? 0 : untracked), hasRanks ? "rank" : "thread"),
    answers && hasCalls(layout) ? format.plural(answers.calls, "call") : "",
    answers ? ending(answers) : "",
    layout.host && `${layout.host}, ${started}`,
  ].filter(Boolean);
}

function Waits({ trace, layout, rows }: PageProps & { rows: Wait[] }): JSX.Element {
  const cause = (row: Wait) => ({ rank: row.cause_rank, thread: row.cause_thread });
  const worst = (row: Wait) => (
    <a
      title="Show it on the timeline"
      href={href(toWait(trace, layout, row, cause(row), row.worst_start_ns, row.worst_ns))}
    >
      {format.duration(row.worst_ns)}
    </a>
  );
  const columns = [
    texts<Wait>("Who", format.who),
    texts<Wait>("For", (row) => format.who(cause(row))),
    texts<Wait>("Kind", (row) => row.kind.replace("_", " ")),
    nameColumn<Wait>(layout, "In"),
    texts<Wait>("Site", format.site, (row) => <SiteLink location={row} />),
    numbers<Wait>("Time", (row) => row.wait_ns, format.duration, true),
    numbers<Wait>("Waits", (row) => row.count, format.count),
    { ...numbers<Wait>("Longest", (row) => row.worst_ns, format.duration), show: worst },
  ];
  return <Table name="waits" columns={columns} rows={rows} first={FIRST_ROWS} />;
}

function Path({ answers }: { answers: Answers }): JSX.Element {
  type Row = Answers["path"][number];
  const columns = [
    texts<Row>("What", (row) => (row.before ? `own code before ${row.before}` : row.name)),
    texts<Row>("Site", format.site, (row) => <SiteLink location={row} />),
    numbers<Row>("Time", (row) => row.ns, format.duration, true),
    numbers<Row>(
      "Share",
      (row) => row.ns,
      (ns) => format.percent(ns, answers.path_ns),
    ),
  ];
  return <Table name="path" columns={columns} rows={answers.path} first={FIRST_ROWS} />;
}

function Stuck({ rows }: { rows: Answers["stuck"] }): JSX.Element {
  type Row = Answers["stuck"][number];
  const who = ({ threads }: Row) =>
    threads.slice(0, 4).map(format.who).join(", ") + (threads.length > 4 ? ` and ${threads.length - 4} more` : "");
  const columns = [
    texts<Row>("Who", who),
    texts<Row>("Where", (row) => `${row.is_inside ? "in" : "own code after"} ${row.name}`),
    texts<Row>("Site", format.site, (row) => <SiteLink location={row} />),
    numbers<Row>("For at least", (row) => row.duration_ns, format.duration),
  ];
  return <Table name="stuck" columns={columns} rows={rows} first={FIRST_ROWS} />;
}

export function OverviewPage({ trace, layout }: PageProps): JSX.Element {
  const [answers, profile] = [useAnswer("answers", inRange(trace)), useAnswer("profile", inRange(trace))];
  const cpu = useAnswer("cpu", layout.lanes.length > 0 ? inRange(trace) : null).value;
  const found = answers.value;
  const columns = [nameColumn<Times>(layout), ...timeColumns()];
  return (
    <div class="sheet">
      <h1 class="command">
        {format.command(layout.command) ||
          (layout.imported_from ? `A trace from ${layout.imported_from}` : "(no command recorded)")}
      </h1>
      <ul class="facts">
        {facts(layout, found).map((fact) => (
          <li>{fact}</li>
        ))}
      </ul>
      {found?.warnings.map((warning) => (
        <p class="warning">{warning}</p>
      ))}
      <h2>Findings</h2>
      <Loaded answer={answers}>
        {(value) => (
          <>
            <Findings trace={trace} layout={layout} answers={value} />
            {value.stuck.length > 0 && (
              <>
                <h2>Where each thread was last</h2>
                <Stuck rows={value.stuck} />
              </>
            )}
            <Efficiencies answers={value} />
          </>
        )}
      </Loaded>
      {hasCalls(layout) && (
        <>
          <h2>Top functions</h2>
          <Loaded answer={profile}>
            {(value) => <Table name="top" columns={columns} rows={value.functions} first={FIRST_ROWS} />}
          </Loaded>
        </>
      )}
      {cpu && (
        <>
          <h2>CPU time</h2>
          <Table name="cpu" columns={cpuColumns(cpu)} rows={cpu.functions} first={FIRST_ROWS} />
        </>
      )}
      {found && found.waits.length > 0 && (
        <>
          <h2>Longest waits</h2>
          <Waits trace={trace} layout={layout} rows={found.waits} />
        </>
      )}
      {found && found.path.length > 0 && (
        <>
          <h2>The whole run's critical path</h2>
          <Path answers={found} />
        </>
      )}
      {embedded && (
        <p class="note">
          This file's timeline holds{" "}
          {embedded.resolution_ns > 1 ? `calls merged to ${format.duration(embedded.resolution_ns)}` : "every call"}.
        </p>
      )}
    </div>
  );
}
