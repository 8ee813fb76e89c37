import type { JSX } from "preact";
import { type Frame, type Layout, hasCalls } from "../answers";
import { useAnswer } from "../data";
import * as format from "../format";
import { Choice, chosen } from "../parts/choice";
import { Finder } from "../parts/finder";
import { SiteLink } from "../parts/links";
import { Loaded } from "../parts/loaded";
import { useTip } from "../parts/tip";
import type { PageProps } from "../routes";
import { matcher } from "../search";
import { get, inRange, set } from "../state";
import { codeShade } from "../theme";

const ORDERS = { callers_first: "Callers first", callees_first: "Callees first" };
const SOURCES = { samples: "CPU samples", calls: "Traced calls" };
const ROW = 24;

/** A frame is known by the names above it, which outlast a change of range. */
function paths(frames: Frame[]): string[] {
  const names: string[] = [];
  return frames.map(({ name, depth }) => {
    names.splice(depth, Infinity, name);
    return names.join(";");
  });
}

function Graph({ frames, layout, isSampled }: { frames: Frame[]; layout: Layout; isSampled: boolean }): JSX.Element {
  const [tip, showTip] = useTip();
  const [keys, text] = [paths(frames), get("find")];
  const [root, focus = root] = [frames[0], frames[keys.indexOf(get("frame") ?? "")]];
  if (!root || !focus) return <p class="empty">No {isSampled ? "sample was taken" : "traced call took time"} here.</p>;
  const matches = matcher(text ?? "");
  const share = (frame: Frame) =>
    `${format.duration(frame.total_ns)}, ${format.percent(frame.total_ns, root.total_ns)} of all`;

  const box = (frame: Frame, at: number) => {
    const left = Math.max(0, (frame.offset_ns - focus.offset_ns) / focus.total_ns);
    const right = Math.min(1, (frame.offset_ns + frame.total_ns - focus.offset_ns) / focus.total_ns);
    if (right <= left) return null;
    const family = frame.function === null ? "frame" : (layout.sites[frame.function]?.family ?? "other");
    const isDim = frame.depth < focus.depth || (text !== null && !matches({ ...frame.location, name: frame.name }));
    return (
      <button
        key={keys[at]}
        class={isDim ? "dim" : ""}
        aria-label={`${frame.name}, ${share(frame)}`}
        style={{
          left: `${100 * left}%`,
          width: `${100 * (right - left)}%`,
          top: `${frame.depth * ROW}px`,
          background: `var(--${isSampled && at > 0 ? codeShade(frame.name) : family})`,
          color: `var(--on-${family})`,
        }}
        onClick={() => set({ frame: at === 0 ? null : (keys[at] ?? null) })}
        onPointerMove={(event) => showTip(event, [frame.name, share(frame), format.site(frame.location)])}
        onPointerLeave={(event) => showTip(event, null)}
      >
        {frame.name}
      </button>
    );
  };
  const depth = frames.reduce((most, frame) => Math.max(most, frame.depth), 0);
  return (
    <>
      <p>
        <b>{focus.name}</b>: {share(focus)} <SiteLink location={focus.location} />
      </p>
      <div class="flame" style={{ height: `${(depth + 1) * ROW}px` }}>
        {frames.map(box)}
      </div>
      {tip}
    </>
  );
}

export function FlamePage({ trace, layout }: PageProps): JSX.Element {
  const order = chosen("order", ORDERS);
  const hasBoth = layout.lanes.length > 0 && hasCalls(layout);
  const isSampled = hasBoth ? chosen("of", SOURCES) === "samples" : layout.lanes.length > 0;
  return (
    <div class="sheet wide">
      <div class="tools">
        <Finder />
        {hasBoth && <Choice field="of" options={SOURCES} />}
        <Choice field="order" options={ORDERS} />
        <span class="note">Time {isSampled ? "on CPUs" : "in traced calls"}. A click widens a frame.</span>
      </div>
      <Loaded answer={useAnswer("flames", inRange(trace))}>
        {(flames) => (
          <Graph
            frames={isSampled ? flames.sampled[order === "callers_first" ? 0 : 1] : flames[order]}
            layout={layout}
            isSampled={isSampled}
          />
        )}
      </Loaded>
    </div>
  );
}
