import type { JSX } from "preact";
import { useAnswer } from "../data";
import { embedded } from "../embedded";
import * as format from "../format";
import { type Frames, type Stutter, causeText } from "../frames/answers";
import { Chart } from "../frames/chart";
import { OneFrame } from "../frames/one";
import { SiteLink } from "../parts/links";
import { Loaded } from "../parts/loaded";
import { Table, numbers, texts } from "../parts/table";
import type { PageProps } from "../routes";
import { getNumbers, href, inRange } from "../state";
import { Mistakes } from "./devices";

type Work = Frames["gpu_work"][number];

const FIRST_ROWS = 5;

function Stutters({ rows }: { rows: Stutter[] }): JSX.Element {
  const link = (row: Stutter) => (
    <a title={row.sentence} href={href({ number: row.frame })}>
      {format.count(row.frame)}
    </a>
  );
  const columns = [
    { ...numbers<Stutter>("Frame", (row) => row.frame, format.count), show: link },
    texts<Stutter>("Cause", (row) => causeText(row.cause)),
    texts<Stutter>("Call", (row) => row.name ?? ""),
    texts<Stutter>("Site", format.site, (row) => <SiteLink location={row} />),
    numbers<Stutter>("Time", (row) => row.duration_ns, format.duration, true),
    numbers<Stutter>("Usual", (row) => row.usual_ns, format.duration),
  ];
  return <Table name="stutters" columns={columns} rows={rows} first={FIRST_ROWS} />;
}

function Shown({ trace, layout, frames }: PageProps & { frames: Frames }): JSX.Element {
  const middle = frames.bars[frames.bars.length >> 1]?.frame ?? 1;
  const number = getNumbers("number")?.[0] ?? frames.captured ?? frames.stutters[0]?.frame ?? middle;
  const workColumns = [
    texts<Work>("Work", (row) => row.name),
    texts<Work>("Site", format.site, (row) => <SiteLink location={row} />),
    numbers<Work>("Total", (row) => row.total_ns, format.duration, true),
    numbers<Work>("Count", (row) => row.count, format.count),
    numbers<Work>("Mean", (row) => row.total_ns / row.count, format.duration),
    numbers<Work>("Longest", (row) => row.max_ns, format.duration),
  ];
  const answer = useAnswer("frame", { trace, frame: number });
  const missing = embedded ? "This file holds only the captured frame and the worst stutters." : "It was not recorded.";
  return (
    <>
      <p class="verdict">{frames.sentences.join(" ")}</p>
      <Chart frames={frames} chosen={number} />
      {frames.stutters.length > 0 && [<h2>Stutters</h2>, <Stutters rows={frames.stutters} />]}
      <h2 class="frame-title">
        Frame {format.count(number)}
        {answer.value && answer.isCurrent && `, ${format.duration(answer.value.duration_ns)}`}
        {number > 1 && <a href={href({ number: number - 1 })}>Previous</a>}
        <a href={href({ number: number + 1 })}>Next</a>
        {frames.captured !== null && frames.captured !== number && (
          <a href={href({ number: frames.captured })}>The captured one</a>
        )}
      </h2>
      <Loaded answer={answer}>
        {(frame) => (frame ? <OneFrame frame={frame} layout={layout} /> : <p class="empty">{missing}</p>)}
      </Loaded>
      {frames.gpu_work.length > 0 && [
        <h2>Work on the GPU in all frames</h2>,
        <Table name="gpu-work" columns={workColumns} rows={frames.gpu_work} first={2 * FIRST_ROWS} />,
      ]}
      <Mistakes layout={layout} found={frames} />
    </>
  );
}

export function FramesPage({ trace, layout }: PageProps): JSX.Element {
  return (
    <div class="sheet wide">
      <Loaded answer={useAnswer("frames", inRange(trace))}>
        {(frames) =>
          frames ? (
            <Shown trace={trace} layout={layout} frames={frames} />
          ) : (
            <p class="empty">No frame ended in this time.</p>
          )
        }
      </Loaded>
    </div>
  );
}
