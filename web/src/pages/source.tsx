import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { Layout, Profile, Source } from "../answers";
import { useAnswer } from "../data";
import * as format from "../format";
import { FunctionLink } from "../parts/links";
import { Loaded } from "../parts/loaded";
import type { PageProps } from "../routes";
import { get, getNumbers, href, inRange } from "../state";

type Rows = Profile["sites"];

const selfTime = (rows: Rows) => rows.reduce((sum, row) => sum + row.self_ns, 0);

function grouped<Key>(rows: Rows, key: (row: Rows[number]) => Key | null): Map<Key, Rows> {
  const groups = new Map<Key, Rows>();
  for (const row of rows) {
    const own = key(row);
    if (own !== null) groups.set(own, [...(groups.get(own) ?? []), row]);
  }
  return groups;
}

function Listing({ source, rows, layout }: { source: Source; rows: Rows; layout: Layout }): JSX.Element {
  const lines = grouped(rows, (row) => row.line);
  const most = Math.max(1, ...[...lines.values()].map(selfTime));
  const wanted = getNumbers("line")?.[0] ?? rows[0]?.line;
  const listing = useRef<HTMLDivElement>(null);
  useEffect(
    () => listing.current?.querySelector("[aria-current=true]")?.scrollIntoView({ block: "center" }),
    [source, wanted],
  );

  const line = (text: string, number: number) => {
    const calls = lines.get(number) ?? [];
    return (
      <div class="line" aria-current={number === wanted}>
        <span class="cost bar" style={{ "--part": selfTime(calls) / most }}>
          {calls.length > 0 && format.duration(selfTime(calls))}
        </span>
        <span class="line-number">{number}</span>
        <code>{text}</code>
        {calls.map((row) => (
          <span class="called">
            {format.count(row.calls)} × <FunctionLink name={row.name} layout={layout} />
          </span>
        ))}
      </div>
    );
  };
  return (
    <div ref={listing}>
      {source.problem && <p class="warning">{source.problem}</p>}
      {source.is_newer_than_trace && (
        <p class="warning">This file has changed since the recording, so its lines may have moved.</p>
      )}
      {source.parts.map(([first, texts]) => (
        <div class="listing">{texts.map((text, at) => line(text, first + at))}</div>
      ))}
    </div>
  );
}

export function SourcePage({ trace, layout }: PageProps): JSX.Element {
  const profile = useAnswer("profile", inRange(trace));
  const files = [...grouped(profile.value?.sites ?? [], (row) => row.file)].sort(
    ([, a], [, b]) => selfTime(b) - selfTime(a),
  );
  const file = get("file") ?? files[0]?.[0];
  const source = useAnswer("source", file === undefined ? null : { trace, file });
  const rows = files.find(([name]) => name === file)?.[1] ?? [];
  if (file === undefined) {
    const advice = (
      <p class="empty">
        No call here has a source line. Build the program with <code>-g</code>, or install its debug symbols, and record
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
            files.map(([name, own]) => (
              <a href={href({ file: name, line: null })} aria-current={name === file} title={name}>
                <span class="code">{format.fileName(name)}</span>
                <span class="note">{format.duration(selfTime(own))}</span>
              </a>
            ))
          }
        </Loaded>
      </nav>
      <div class="file" tabIndex={0}>
        <h2 class="code">{file}</h2>
        {source.isCurrent && source.value && <Listing source={source.value} rows={rows} layout={layout} />}
      </div>
    </>
  );
}
