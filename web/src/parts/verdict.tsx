// What the analysis concludes, for the first page and for each side of a comparison.

import type { JSX } from "preact";
import type { Answers, Layout } from "../answers";
import * as format from "../format";
import { href } from "../state";
import { toFinding } from "./links";

export function Findings({ trace, layout, answers }: { trace: number; layout: Layout; answers: Answers }): JSX.Element {
  return (
    <>
      {answers.frames?.length ? (
        <p class="verdict">
          {answers.frames.join(" ")} <a href={href({ page: "frames", trace })}>All frames →</a>
        </p>
      ) : null}
      {answers.verdict && <p class="verdict">{answers.verdict}</p>}
      {!answers.verdict && !answers.frames?.length && answers.findings.length === 0 && (
        <p class="empty">No waiting here is worth a fix.</p>
      )}
      <ol class="findings">
        {answers.findings.map((finding, index) => (
          <li>
            <a href={href(toFinding(trace, layout, finding, index))}>
              <span class="saving">
                <b>{format.duration(finding.saving_ns)}</b> to gain
              </span>
              <span class="sentence">{finding.sentence}</span>
              <span class="go">Worst moment →</span>
            </a>
          </li>
        ))}
      </ol>
    </>
  );
}

const EFFICIENCIES = [
  ["parallel", "Parallel efficiency", "The ranks' time that is spent outside MPI"],
  ["load_balance", "Load balance", "The mean rank's work, over the busiest one's"],
  ["communication", "Communication", "The busiest rank's work, over the run"],
] as const;

export function Efficiencies({ answers: { efficiency } }: { answers: Answers }): JSX.Element | null {
  return (
    efficiency && (
      <dl class="efficiencies">
        {EFFICIENCIES.map(([field, title, meaning]) => (
          <div style={{ "--part": efficiency[field] }}>
            <dt>{title}</dt>
            <dd class="figure">{format.percent(efficiency[field])}</dd>
            <dd class="note">{meaning}</dd>
          </div>
        ))}
      </dl>
    )
  );
}
