import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { hasCalls } from "../answers";
import { useAnswer } from "../data";
import { Finder } from "../parts/finder";
import { Swatch } from "../parts/links";
import type { PageProps } from "../routes";
import { get, set } from "../state";
import { FAMILIES, colour } from "../theme";
import { Board } from "../timeline/board";
import { Inspector } from "../timeline/inspector";
import { KEYS, useSelectionKeys, useViewKeys } from "../timeline/keys";
import { canFold } from "../timeline/rows";
import { selection, step, zoom } from "../timeline/view";

function Toggle({ field, title, usual = "on" }: { field: string; title: string; usual?: "on" | "off" }): JSX.Element {
  const isOn = (get(field) ?? usual) === "on";
  return (
    <button aria-pressed={isOn} onClick={() => set({ [field]: isOn ? "off" : "on" })}>
      {title}
    </button>
  );
}

export function TimelinePage({ trace, layout }: PageProps): JSX.Element {
  const [missed, setMissed] = useState<string | null>(null);
  const at = selection(trace, layout);
  const call = useAnswer("call", at && { trace, ...at }).value ?? null;
  const length = layout.duration_ns;
  useViewKeys(length);
  useSelectionKeys(trace, layout, call);

  const text = get("find") ?? "";
  const search = (backwards: boolean) => {
    void step(trace, layout, call, { text, backwards }).then((isFound) => setMissed(isFound ? null : text));
  };
  const families = new Set(layout.sites.slice(1).map((site) => site.family));
  const legend = new Map<string, string[]>();
  for (const family of Object.keys(FAMILIES).filter((each) => families.has(each))) {
    legend.set(colour(family), [...(legend.get(colour(family)) ?? []), family]);
  }
  return (
    <>
      <div class="tools">
        <Finder onEnter={search} />
        <span class="choice">
          <button aria-label="Previous match" title="Previous match (Shift+Enter)" onClick={() => search(true)}>
            ‹
          </button>
          <button aria-label="Next match" title="Next match (Enter)" onClick={() => search(false)}>
            ›
          </button>
        </span>
        <span class="note" role="status">
          {missed === text && "No call matches."}
        </span>
        <span class="legend">
          <span>
            <Swatch family="band" />
            own code
          </span>
          {[...legend.values()].map((same) => (
            <span>
              <Swatch family={same[0] ?? ""} />
              {same.map((family) => FAMILIES[family]).join(", ")}
            </span>
          ))}
        </span>
        <span class="choice">
          {families.has("send") ? <Toggle field="arrows" title="Messages" /> : null}
          {hasCalls(layout) && <Toggle field="path" title="Critical path" />}
          {layout.lanes.length > 0 && <Toggle field="samples" title="CPU" />}
          {[...layout.tracks, ...layout.lanes].some((row) => row.is_helper) && (
            <Toggle field="helpers" title="Helper threads" usual="off" />
          )}
          {canFold(layout) && <Toggle field="fold" title="Fold" />}
        </span>
        <span class="choice">
          <button aria-label="Zoom out" onClick={() => zoom(length, 2, 0.5)}>
            −
          </button>
          <button aria-label="Zoom in" onClick={() => zoom(length, 0.5, 0.5)}>
            +
          </button>
          <button onClick={() => set({ view: null })}>Whole run</button>
        </span>
        <button popovertarget="keys">Keys</button>
        <dl id="keys" popover="auto">
          {KEYS.map(([keys, meaning]) => [<dt>{keys}</dt>, <dd>{meaning}</dd>])}
        </dl>
      </div>
      <Board trace={trace} layout={layout} length={length} call={call} />
      <Inspector trace={trace} layout={layout} call={call} />
    </>
  );
}
