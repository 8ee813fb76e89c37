// The ways from one page to another.

import type { JSX } from "preact";
import type { Finding, Layout, Location, Who } from "../answers";
import * as format from "../format";
import { type Changes, href, spanText } from "../state";
import { selecting } from "../timeline/view";

/** A site, which leads to its source if it has a line. */
export function SiteLink({ location }: { location: Partial<Location> }): JSX.Element {
  const [title, text] = [[location.caller, location.site].filter(Boolean).join("\n"), format.site(location)];
  return location.file && location.line ? (
    <a class="code" title={title} href={href({ page: "source", file: location.file, line: location.line })}>
      {text}
    </a>
  ) : (
    <span class="code" title={title}>
      {text}
    </span>
  );
}

export function Swatch({ family }: { family: string }): JSX.Element {
  return <i class="swatch" style={{ background: `var(--${family})` }} />;
}

/** A traced function, which leads to its calls on the timeline. */
export function FunctionLink({ name, layout }: { name: string; layout: Layout }): JSX.Element {
  return (
    <a class="name" title="Find its calls on the timeline" href={href({ page: "timeline", find: name })}>
      <Swatch family={layout.sites.find((site) => site.name === name)?.family ?? "band"} />
      {name}
    </a>
  );
}

type Thread = Pick<Who, "rank" | "device" | "queue"> & { thread: number | null };

/** To a wait on the timeline, with the thread that it was for. */
export function toWait(
  trace: number,
  layout: Layout,
  waiter: Thread,
  cause: Thread,
  start: number,
  ns: number,
): Changes {
  const time = Math.round(start + ns / 2);
  const trackOf = ({ rank, thread, device, queue }: Thread) => {
    // After an `exec`, a thread's id is that of an earlier program too.
    const same = layout.tracks.filter(
      (track) => track.rank === rank && track.thread === thread && track.device === device && track.queue === queue,
    );
    const found = same.find((track) => track.start_ns <= time && time <= track.end_ns) ?? same[0];
    return found ? [layout.tracks.indexOf(found)] : [];
  };
  const [track] = trackOf(waiter);
  return {
    page: "timeline",
    trace,
    view: spanText([start - 2 * ns, start + 3 * ns]),
    open: [...trackOf(waiter), ...trackOf(cause)].join("_"),
    find: null,
    finding: null,
    ...selecting(trace, track === undefined ? null : { time, track, depth: 0 }),
  };
}

export function toFinding(trace: number, layout: Layout, finding: Finding, index: number): Changes {
  const cause = { rank: finding.cause_rank, thread: finding.cause_thread };
  return { ...toWait(trace, layout, finding.worst, cause, finding.worst_start_ns, finding.worst_ns), finding: index };
}
