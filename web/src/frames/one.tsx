// One frame: its image, its calls and its work on the GPU.

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Layout } from "../answers";
import * as format from "../format";
import { SiteLink } from "../parts/links";
import { href, spanText } from "../state";
import { BOUNDS, type FrameCall, type FrameDetail } from "./answers";

const FIRST_CALLS = 300;

interface Props {
  frame: FrameDetail;
  layout: Layout;
}

function Tree({ frame, layout, calls, title }: Props & { calls: FrameCall[]; title: string }): JSX.Element {
  const [shown, setShown] = useState(FIRST_CALLS);
  const families = new Map(layout.sites.map((site) => [site.name, site.family]));
  const length = frame.gpu_work.reduce(
    (most, it) => Math.max(most, it.start_ns + it.duration_ns - frame.start_ns),
    frame.duration_ns,
  );
  const part = (ns: number) => `${(100 * Math.min(Math.max(ns, 0), length)) / (length || 1)}%`;
  const row = (call: FrameCall) => (
    <tr>
      <td class="text">
        <div style={{ paddingLeft: `${Math.min(call.depth, 16) * 16}px` }}>
          {call.arguments === null ? (
            <b>{call.name}</b>
          ) : (
            <details>
              <summary>
                <b>{call.name}</b>
                <span class="note">{call.arguments}</span>
              </summary>
              {call.commands.map((command) => (
                <p class="note">{command}</p>
              ))}
            </details>
          )}
        </div>
      </td>
      <td class="text">
        <SiteLink location={call} />
      </td>
      <td class="number">{format.duration(call.duration_ns)}</td>
      <td class="when" aria-hidden="true">
        <i
          style={{
            marginLeft: part(call.start_ns - frame.start_ns),
            width: part(call.duration_ns),
            background: `var(--${calls === frame.gpu_work ? "task" : (families.get(call.name) ?? "runtime")})`,
          }}
        />
      </td>
    </tr>
  );
  const heading = (call: FrameCall, index: number) =>
    call.thread !== calls[index - 1]?.thread && (
      <tr>
        <th colSpan={4}>
          {title} {call.thread}
        </th>
      </tr>
    );
  return (
    <>
      <table class="frame-tree" aria-label={title}>
        <colgroup>
          <col />
          <col class="place" />
          <col class="time" />
          <col class="when" />
        </colgroup>
        <tbody>{calls.slice(0, shown).map((call, index) => [heading(call, index), row(call)])}</tbody>
      </table>
      {calls.length > shown && (
        <button onClick={() => setShown(calls.length)}>Show all {format.count(calls.length)}</button>
      )}
    </>
  );
}

export function OneFrame({ frame, layout }: Props): JSX.Element {
  const facts = [
    `CPU ${format.duration(frame.cpu_ns)}`,
    frame.gpu_ns !== null && `GPU ${format.duration(frame.gpu_ns)}`,
    BOUNDS[frame.bound][0],
    ...(layout.imported_from
      ? []
      : [format.plural(frame.draws, "draw"), format.plural(frame.state_changes, "state change")]),
    frame.uploaded_bytes > 0 && `${format.bytes(frame.uploaded_bytes)} uploaded`,
    frame.shaders.length > 0 && `${format.plural(frame.shaders.length, "shader")} kept`,
    <a href={href({ page: "timeline", view: spanText([frame.start_ns, frame.start_ns + frame.duration_ns]) })}>
      On the timeline
    </a>,
  ];
  return (
    <section class="one-frame">
      <ul class="facts">{facts.map((fact) => fact && <li>{fact}</li>)}</ul>
      <div class="beside">
        <div>
          <Tree frame={frame} layout={layout} calls={frame.calls} title="Thread" />
          {frame.gpu_work.length > 0 && <Tree frame={frame} layout={layout} calls={frame.gpu_work} title="GPU queue" />}
          {frame.left_out > 0 && <p class="note">{format.count(frame.left_out)} more are left out.</p>}
        </div>
        {frame.image && <img src={frame.image} alt={`What frame ${frame.frame} shows`} />}
      </div>
    </section>
  );
}
