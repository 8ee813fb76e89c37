import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import * as format from "../format";
import { Table, numbers, texts } from "../parts/table";
import { COLOURS, type Instruction, type Stalls, site } from "../stalls/answers";
import { Code } from "../stalls/code";
import { Waves } from "../stalls/waves";
import { getNumbers, href } from "../state";

type Row = Instruction & { index: number };

export function StallsPage({ stalls }: { stalls: Stalls }): JSX.Element {
  const { instructions, causes } = stalls;
  const whole = causes.reduce((sum, it) => sum + it.cycles, 0);
  const hottest = useMemo(
    () =>
      instructions
        .map((it, index) => ({ ...it, index }))
        .filter((it) => it.waited > 0)
        .sort((a, b) => b.waited - a.waited),
    [stalls],
  );
  const at = Math.min(getNumbers("at")?.[0] ?? hottest[0]?.index ?? 0, instructions.length - 1);
  const link = (index: number, text: string) => (
    <a class="code" href={href({ at: index })} aria-current={index === at}>
      {text}
    </a>
  );
  const awaited = (row: Row) => {
    const request = instructions[row.waits_for ?? -1];
    return request ? `${request.text.split(" ")[0] ?? ""} at ${site(request)}` : "";
  };
  const columns = [
    texts<Row>(
      "Instruction",
      (row) => row.text,
      (row) => link(row.index, row.text),
    ),
    texts<Row>("At", site),
    texts<Row>("Waits for", awaited, (row) => row.waits_for !== null && link(row.waits_for, awaited(row))),
    numbers<Row>(
      "Waited",
      (row) => row.waited,
      (cycles) => format.percent(cycles, whole),
      true,
    ),
    numbers<Row>("Hits", (row) => row.hits, format.count),
    numbers<Row>("Latency", (row) => row.latency, format.count),
    numbers<Row>("Stall", (row) => row.stall, format.count),
    numbers<Row>("Idle", (row) => row.idle, format.count),
  ];
  const background = (it: (typeof causes)[number]) => `var(--${COLOURS[it.cause]})`;
  return (
    <div class="sheet wide">
      <p class="verdict">{stalls.verdict}</p>
      {stalls.warnings.map((warning) => (
        <p class="warning">{warning}</p>
      ))}
      <div class="causes" aria-hidden="true">
        {causes.map((it) => (
          <i style={{ flexGrow: it.cycles / whole, background: background(it) }} />
        ))}
      </div>
      <ul class="cause-key" aria-label="Where the waves' cycles go">
        {causes.map((it) => (
          <li>
            <i class="swatch" style={{ background: background(it) }} />
            <b>{format.percent(it.cycles, whole)}</b> {it.title}
          </li>
        ))}
      </ul>
      {instructions.length > 0 && (
        <>
          <h2>Hottest stalls, in cycles</h2>
          <Table name="stalls" columns={columns} rows={hottest} first={6} />
          <Code stalls={stalls} at={at} whole={whole} />
        </>
      )}
      <h2>Waves</h2>
      <Waves stalls={stalls} />
    </div>
  );
}
