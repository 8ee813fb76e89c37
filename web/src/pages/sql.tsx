import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Rows } from "../answers";
import { runSql, useAnswer } from "../data";
import * as format from "../format";
import { Loaded } from "../parts/loaded";
import { type Column, Table } from "../parts/table";
import type { PageProps } from "../routes";
import { get, set } from "../state";

const FIRST = `select name, sum(count) as calls, sum(self_ns) as self_ns
from calls
group by name
order by self_ns desc`;

type Row = Rows["rows"][number];
type State = { rows?: Rows; problem?: string; isRunning?: boolean };

function Result({ rows }: { rows: Rows }): JSX.Element {
  const column = (title: string, at: number): Column<Row> => ({
    title,
    value: (row) => row[at] ?? null,
    show: (row) => String(row[at] ?? ""),
    isNumber: rows.rows.some((row) => typeof row[at] === "number"),
  });
  const count = `${format.count(rows.rows.length)} ${rows.rows.length === 1 ? "row" : "rows"}`;
  return (
    <>
      <p class="sql-count" role="status">
        {rows.is_cut ? `The first ${count}` : count} in {format.duration(rows.duration_ns)}.
        {rows.is_cut && " `hetscope query` gives all."}
      </p>
      {rows.warnings.map((warning) => (
        <p class="sql-problem">{warning}</p>
      ))}
      {rows.rows.length > 0 && <Table name="result" columns={rows.columns.map(column)} rows={rows.rows} />}
    </>
  );
}

/** The address holds the text, but never runs it. */
export function SqlPage({ trace }: PageProps): JSX.Element {
  const text = get("sql") ?? FIRST;
  const [state, setState] = useState<State>({});
  const running = useRef<AbortController | null>(null);
  useEffect(() => () => running.current?.abort(), []);
  const run = async () => {
    running.current?.abort();
    const own = (running.current = new AbortController());
    set({ "sort-result": null });
    setState({ isRunning: true });
    const next = await runSql(trace, text, own.signal).then(
      (rows) => ({ rows }),
      (cause: unknown) => ({ problem: own.signal.aborted ? "The query was cancelled." : (cause as Error).message }),
    );
    if (running.current === own) setState(next);
  };
  return (
    <div class="sheet wide sql">
      <div class="sql-main">
        <textarea
          class="code"
          aria-label="SQL"
          rows={7}
          spellcheck={false}
          value={text}
          onInput={(event) => set({ sql: event.currentTarget.value })}
          onKeyDown={(event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && void run()}
        />
        <p class="sql-buttons">
          <button onClick={() => void run()}>Run</button>
          <button disabled={!state.isRunning} onClick={() => running.current?.abort()}>
            Cancel
          </button>
          {state.isRunning ? <progress aria-label="running" /> : <span>Ctrl-Enter runs it too.</span>}
        </p>
        {state.problem && (
          <p class="sql-problem" role="alert">
            {state.problem}
          </p>
        )}
        {state.rows && <Result rows={state.rows} />}
      </div>
      <aside aria-label="tables">
        <Loaded answer={useAnswer("tables", {})}>
          {(tables) =>
            tables.map(({ name, about, columns }, at) => (
              <details open={at === 0}>
                <summary>
                  <code>{name}</code> {about}
                </summary>
                <p class="code">{columns.join(", ")}</p>
              </details>
            ))
          }
        </Loaded>
      </aside>
    </div>
  );
}
