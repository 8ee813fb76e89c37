import type { JSX } from "preact";
import type { Location } from "../answers";
import { useAnswer } from "../data";
import { SiteLink } from "./links";

const AROUND = 3;

/** A few lines of source around a site. */
export function Snippet({ trace, title, location }: { trace: number; title: string; location: Location }): JSX.Element {
  const { file, line } = location;
  const answer = useAnswer("source", file && line ? { trace, file } : null);
  const source = answer.isCurrent ? answer.value : undefined;
  const [first, all] = source?.parts.findLast(([first]) => first <= (line ?? 0)) ?? [1, []];
  const start = Math.max(first, (line ?? 0) - AROUND);
  const lines = all.slice(start - first, (line ?? 0) + AROUND + 1 - first);
  return (
    <section class="snippet">
      <h3>
        {title} <SiteLink location={location} />
      </h3>
      {!line && (
        <p class="note">
          Build the program with <code>-g</code> to see its source here.
        </p>
      )}
      {source?.problem && <p class="note">{source.problem}</p>}
      {source?.is_newer_than_trace && <p class="note">The file has changed since the recording.</p>}
      <div class="listing">
        {lines.map((text, at) => (
          <div class="line" aria-current={start + at === line}>
            <span class="line-number">{start + at}</span>
            <code>{text}</code>
          </div>
        ))}
      </div>
    </section>
  );
}
