import type { JSX } from "preact";
import { type Counters, type Kernel, type Metric, type Value, title } from "../counters/answers";
import { RooflineChart } from "../counters/roofline";
import * as format from "../format";
import { Finder } from "../parts/finder";
import { Table, numbers, texts } from "../parts/table";
import { matcher } from "../search";
import { get, getNumbers, href } from "../state";

const FIRST_ROWS = 6;

function shown(kernel: Kernel, it: Value, text: (value: number) => string): JSX.Element {
  if (it.value !== null) return <>{(it.is_estimate ? "≈" : "") + text(it.value)}</>;
  const reason = it.not_collected.length > 0 ? `It needs ${it.not_collected.join(", ")}` : "It divides by zero";
  const lack = it.not_collected.some((name) => kernel.not_simulated.includes(name)) ? "not simulated" : "not collected";
  return (
    <span class="note" title={reason}>
      {it.not_collected.length > 0 ? lack : "undefined"}
    </span>
  );
}

const figureIn = (kernel: Kernel) => (it: Metric) =>
  shown(kernel, it, (value) =>
    it.unit === "%"
      ? format.percent(value, 100)
      : `${value >= 1000 ? format.count(Math.round(value)) : format.amount(value)} ${it.unit}`,
  );

function Bars({ name, rows }: { name: string; rows: [string, JSX.Element, number | null, string][] }): JSX.Element {
  return (
    <section class="curve" aria-label={name}>
      <b>{name}</b>
      <dl class="rates">
        {rows.map(([label, value, part, note]) => (
          <>
            <dt>{label}</dt>
            <dd class="rate" style={{ "--part": Math.min(part ?? 0, 1) }}>
              {value} <span class="note">{note}</span>
            </dd>
          </>
        ))}
      </dl>
    </section>
  );
}

function Shown({ counters, kernel }: { counters: Counters; kernel: Kernel }): JSX.Element {
  const speed = (own: number | null, peak: number | null) =>
    own !== null && peak !== null ? `${format.bytes(own)}/s of ${format.bytes(peak)}/s` : "";
  const figure = figureIn(kernel);
  const hits = kernel.metrics.filter((it) => it.name.endsWith("CacheHit"));
  const columns = [
    texts<Metric>("Metric", (row) => row.name),
    { ...numbers<Metric>("A launch", (row) => row.value, format.amount), show: figure },
    texts<Metric>("Meaning", (row) => row.description),
  ];
  return (
    <>
      <h2 class="command">
        {title(kernel)} <span class="note">{counters.gpus[kernel.gpu]?.name}</span>
      </h2>
      <p class="verdict">It {kernel.bottleneck}.</p>
      <div class="limits">
        <div>
          <Bars
            name="Share of peak"
            rows={kernel.peaks.map((it) => [
              it.name,
              shown(kernel, it.share, format.percent),
              it.share.value,
              speed(it.bytes_per_s, it.peak_bytes_per_s),
            ])}
          />
          {hits.length > 0 && (
            <Bars
              name="Cache hit rates"
              rows={hits.map((it) => [it.name.replace("CacheHit", ""), figure(it), (it.value ?? 0) / 100, ""])}
            />
          )}
        </div>
        <RooflineChart counters={counters} kernel={kernel} />
      </div>
      <Table name="metrics" columns={columns} rows={kernel.metrics} />
    </>
  );
}

export function CountersPage({ counters }: { counters: Counters }): JSX.Element {
  type Row = Kernel & { index: number };
  const chosen = Math.min(getNumbers("kernel")?.[0] ?? 0, counters.kernels.length - 1);
  const kernel = counters.kernels[chosen];
  const link = (row: Row) => (
    <a class="name" href={href({ kernel: row.index })} aria-current={row.index === chosen}>
      {title(row)}
    </a>
  );
  const columns = [
    texts<Row>("Kernel", title, link),
    numbers<Row>("Launches", (row) => row.launches, format.count),
    numbers<Row>("Mean", (row) => row.mean_ns, format.duration),
    numbers<Row>("Total", (row) => row.mean_ns && row.mean_ns * row.launches, format.duration, true),
    texts<Row>("Verdict", (row) => row.bottleneck.replace(/^is /, "").replace(/( \(|[:;]).*/, "")),
  ];
  const rows = counters.kernels.map((row, index) => ({ ...row, index })).filter(matcher(get("find") ?? ""));
  return (
    <div class="sheet wide">
      {counters.warnings.map((warning) => (
        <p class="warning">{warning}</p>
      ))}
      {(counters.kernels.length > FIRST_ROWS || get("find")) && (
        <div class="tools">
          <Finder />
        </div>
      )}
      <Table name="kernels" columns={columns} rows={rows} first={FIRST_ROWS} />
      {kernel && <Shown counters={counters} kernel={kernel} />}
    </div>
  );
}
