import { useLayoutEffect } from "preact/hooks";
import type { Details, Layout } from "../answers";
import { get, getSpan, set, spanText } from "../state";
import { shownTracks } from "./rows";
import { fit, pan, selectNear, step, view, zoom } from "./view";

export const KEYS = [
  ["Wheel, W S", "Zoom in and out"],
  ["Shift + wheel or drag, A D", "Move left and right"],
  ["Wheel over the names", "Scroll"],
  ["Drag", "Choose a range, to which all pages keep"],
  ["Click", "Select a call"],
  ["← →", "Select the call before or after"],
  ["↑ ↓", "Select on the lane above or below"],
  ["F, double click", "Zoom to the call or the range"],
  ["R", "Make the call, or the screen, the range"],
  ["0", "Show the whole run"],
  ["/, Enter, Shift + Enter", "Search; the next match, or the one before"],
  ["Esc", "Clear the selection, then the range"],
] as const;

/** Where the pointer is across the timeline, from 0 to 1. Keys zoom around that. */
export const pointer = { at: 0.5 };

function useKeys(actions: Record<string, (() => unknown) | undefined>): void {
  // Not after the next paint, or a key that comes before it would act on the last selection.
  useLayoutEffect(() => {
    const onKey = (event: KeyboardEvent) => {
      const action = actions[event.key.toLowerCase()];
      const isTaken = event.target instanceof HTMLInputElement || document.querySelector(":popover-open");
      if (!action || isTaken || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      action();
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  });
}

export function useViewKeys(length: number): void {
  useKeys({
    w: () => zoom(length, 0.8, pointer.at),
    s: () => zoom(length, 1.25, pointer.at),
    a: () => pan(length, -0.1),
    d: () => pan(length, 0.1),
    0: () => set({ view: null }),
  });
}

export function useSelectionKeys(trace: number, layout: Layout, call: Details | null): void {
  const length = layout.duration_ns;
  const along = (backwards: boolean) => step(trace, layout, call, { backwards, on_track: call !== null });
  const across = async (direction: number) => {
    if (!call) return along(false);
    const lanesOf = (track: number) =>
      Array.from({ length: layout.tracks[track]?.lanes ?? 0 }, (_, depth) => ({ track, depth }));
    const lanes = shownTracks(trace, layout).flatMap(lanesOf);
    const here = lanes.findIndex(({ track, depth }) => track === call.track && depth === call.depth);
    const [from, to] = view(length);
    const time = (Math.max(call.time, from) + Math.min(call.end, to)) / 2;
    for (const lane of (direction > 0 ? lanes.slice(here + 1) : lanes.slice(0, here).reverse()).slice(0, 64)) {
      if (await selectNear(trace, { ...lane, time }, (to - from) / 2)) break;
    }
    return true;
  };
  useKeys({
    arrowleft: () => along(true),
    arrowright: () => along(false),
    arrowup: () => across(-1),
    arrowdown: () => across(1),
    f: () => fit(length, call ? [call.time, call.end] : (getSpan("range") ?? [0, length])),
    r: () => set({ range: spanText(call ? [call.time, call.end] : view(length)), finding: null }),
    escape: () => set((get("call") ?? get("finding")) ? { call: null, finding: null } : { range: null }),
  });
}
