import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { CpuRow, Layout, Location, Profile, Source } from "../answers";
import { useAnswer } from "../data";
import * as format from "../format";
import { FunctionLink } from "../parts/links";
import { Loaded } from "../parts/loaded";
import type { PageProps } from "../routes";
import { get, getNumbers, href, inRange } from "../state";

type Calls = Profile["sites"];

const selfTime = (rows: { self_ns: number }[]) => rows.reduce((sum, row) => sum + row.self_ns, 0);

function grouped<Row, Key>(rows: Row[], key: (row: Row) => Key | null): Map<Key, Row[]> {
  const groups = new Map<Key, Row[]>();
  for (const row of rows) {
    const own = key(row);
    if (own !== null) groups.set(own, [...(groups.get(own) ?? []), row]);
  }
  return groups;
}

interface Props {
  source: Source;
  rows: Calls;
  sampled: CpuRow[];
  layout: Layout;
}

function Listing({ source, rows, sampled, layout }: Props): JSX.Element {
  const [lines, hot] = [grouped(rows, (row) => row.line), grouped(sampled, (row) => row.line)];
  const most = Math.max(1, ...[...lines.values(), ...hot.values()].map(selfTime));
  const wanted =
    getNumbers("line")?.[0] ?? (selfTime(sampled.slice(0, 1)) > selfTime(rows.slice(0, 1)) ? sampled : rows)[0]?.line;
  const listing = useRef<HTMLDivElement>(null);
  useEffect(
    () => listing.current?.querySelector("[aria-current=true]")?.scrollIntoView({ block: "center" }),
    [source, wanted],
  );

  const line = (text: string, number: number) => {
    const [calls, own] = [lines.get(number) ?? [], hot.get(number) ?? []];
    const below = own.reduce((sum, row) => sum + row.total_ns - row.self_ns, 0);
    return (
      <div class="line" aria-current={number === wanted}>
        {sampled.length > 0 && (
          <span class="cost bar" title="CPU time" style={{ "--part": selfTime(own) / most }}>
            {selfTime(own) > 0 && format.duration(selfTime(own))}
          </span>
        )}
        {(rows.length > 0 || sampled.length === 0) && (
          <span class="cost bar" title="Time in traced calls" style={{ "--part": selfTime(calls) / most }}>
            {calls.length > 0 && format.duration(selfTime(calls))}
          </span>
        )}
        <span class="line-number">{number}</span>
        <code>{text}</code>
        {calls.map((row) => (
          <span class="called">
            {format.count(row.calls)} × <FunctionLink name={row.name} layout={layout} />
          </span>
        ))}
        {below > 0 && <span class="called">{format.duration(below)} of CPU time in callees</span>}
      </div>
    );
  };
  return (
    <div ref={listing}>
      {source.problem && <p class="warning">{source.problem}</p>}
      {source.is_newer_than_trace && (
        <p class="warning">This file has changed since the recording, so its lines may have moved.</p>
      )}
      {sampled.length > 0 && (
        <div class="line titles">
          <span class="cost">CPU</span>
          {rows.length > 0 && <span class="cost">in calls</span>}
        </div>
      )}
      {source.parts.map(([first, texts]) => (
        <div class="listing">{texts.map((text, at) => line(text, first + at))}</div>
      ))}
    </div>
  );
}

const within = <Row extends Location>(rows: Row[], file: string) => rows.filter((row) => row.file === file);

export function SourcePage({ trace, layout }: PageProps): JSX.Element {
  const profile = useAnswer("profile", inRange(trace));
  const cpu = useAnswer("cpu", layout.lanes.length > 0 ? inRange(trace) : null).value;
  const [calls, lines] = [profile.value?.sites ?? [], cpu?.lines ?? []];
  // A call that spins has CPU time too, so the two are not added.
  const weight = (file: string) => Math.max(selfTime(within(calls, file)), selfTime(within(lines, file)));
  const names = new Set([...calls, ...lines].flatMap((row) => (row.file === null ? [] : [row.file])));
  const files = [...names].map((name) => [name, weight(name)] as const).sort(([, a], [, b]) => b - a);
  const file = get("file") ?? files[0]?.[0];
  const source = useAnswer("source", file === undefined ? null : { trace, file });
  if (file === undefined) {
    const advice = (
      <p class="empty">
        Nothing here has a source line. Build the program with <code>-g</code>, or install its debug symbols, and record
        again.
      </p>
    );
    return (
      <div class="sheet">
        <Loaded answer={profile}>{() => advice}</Loaded>
      </div>
    );
  }
  return (
    <>
      <nav class="files" aria-label="Files">
        <Loaded answer={profile}>
          {() =>
            files.map(([name, ns]) => (
              <a href={href({ file: name, line: null })} aria-current={name === file} title={name}>
                <span class="code">{format.fileName(name)}</span>
                <span class="note">{ns > 0 && format.duration(ns)}</span>
              </a>
            ))
          }
        </Loaded>
      </nav>
      <div class="file" tabIndex={0}>
        <h2 class="code">{file}</h2>
        {source.isCurrent && source.value && (
          <Listing source={source.value} rows={within(calls, file)} sampled={within(lines, file)} layout={layout} />
        )}
      </div>
    </>
  );
}
