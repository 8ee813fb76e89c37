// Below the timeline: the finding that was followed, the selected call, and their source.

import type { JSX } from "preact";
import type { Details, Layout } from "../answers";
import { useAnswer } from "../data";
import * as format from "../format";
import { SiteLink, Swatch } from "../parts/links";
import { Snippet } from "../parts/snippet";
import { getNumbers, href, inRange, set } from "../state";
import { selecting } from "./view";

const OUTCOMES = {
  returned: "",
  polled: "Polls that found nothing",
  left: "Left by a jump, an exception or cancellation",
  unfinished: "It never returned",
  unknown: "Its end is in a lost part of the trace",
  merged: "Several calls, most of whose time is this one's",
};

function Call({ trace, layout, call }: { trace: number; layout: Layout; call: Details }): JSX.Element {
  const [site, track] = [layout.sites[call.site], layout.tracks[call.track]];
  const length = call.end - call.time;
  const facts = [
    ["on", `${layout.processes[track?.process ?? -1]?.name ?? ""}, ${track?.name ?? ""}`],
    ["start", format.moment(call.time, length / 100)],
    ["length", format.duration(length)],
    ...(call.calls > 1 ? [["calls", `${format.count(call.calls)}, taking ${format.duration(call.total_ns)}`]] : []),
    ...(call.self_ns !== null && call.self_ns < call.total_ns ? [["self time", format.duration(call.self_ns)]] : []),
    ...call.arguments,
  ];
  return (
    <section class="call">
      <h3 title={call.full_name ?? undefined}>
        <Swatch family={site?.family ?? "band"} />
        {site?.name} <span class="note">{OUTCOMES[call.outcome]}</span>
      </h3>
      <dl>
        {facts.map(([name, value]) => (
          <div>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
        {call.partner && (
          <div>
            <dt>{track?.queue === undefined ? "launches" : "launched by"}</dt>
            <dd>
              <a href={href(selecting(trace, call.partner))}>{layout.sites[call.partner.site]?.name}</a>,{" "}
              {format.duration(Math.abs(call.partner.time - call.time))}{" "}
              {call.partner.time < call.time ? "earlier" : "later"}
            </dd>
          </div>
        )}
      </dl>
    </section>
  );
}

function Stack({ call }: { call: Details }): JSX.Element {
  return (
    <section class="stack">
      <h3>Called from</h3>
      <ol>
        {call.callers.map((location) => (
          <li>
            <SiteLink location={location} /> {location.line && <span class="note">{location.caller}</span>}
          </li>
        ))}
      </ol>
    </section>
  );
}

export function Inspector({
  trace,
  layout,
  call,
}: {
  trace: number;
  layout: Layout;
  call: Details | null;
}): JSX.Element | null {
  const [index] = getNumbers("finding") ?? [];
  const finding = useAnswer("answers", index === undefined ? null : inRange(trace)).value?.findings[index ?? -1];
  if (!finding && !call) return null;
  const isWork = call && layout.tracks[call.track]?.queue !== undefined;
  const site = call && layout.sites[isWork && call.partner ? call.partner.site : call.site];
  const isOfDevice = finding?.kind === "device_idle" || finding?.kind === "no_overlap";
  const cause = finding && format.who({ rank: finding.cause_rank, thread: finding.cause_thread });
  const isOnSource = finding ? finding.line !== null || finding.origin.line !== null : false;
  return (
    <aside class="inspector" aria-label="Selection" aria-live="polite">
      <button class="quiet close" aria-label="Clear the selection" onClick={() => set({ call: null, finding: null })}>
        ×
      </button>
      {finding && <p class="sentence">{finding.sentence}</p>}
      <div class="columns">
        {call && <Call trace={trace} layout={layout} call={call} />}
        {call && call.callers.length > 0 && !isOnSource && <Stack call={call} />}
        {finding && isOnSource && (
          <Snippet trace={trace} title={isOfDevice ? finding.name : "The wait"} location={finding} />
        )}
        {finding && isOnSource && !isOfDevice && (
          <Snippet
            trace={trace}
            title={finding.remedy === "balance" ? `The work of ${cause ?? ""} ends at` : "The lock is taken at"}
            location={finding.origin}
          />
        )}
        {finding?.computing?.line && <Snippet trace={trace} title="It computes at" location={finding.computing} />}
        {!isOnSource && site?.line && <Snippet trace={trace} title="Source" location={site} />}
      </div>
    </aside>
  );
}
