// One trace's timeline. Only the rows in sight exist, and only they are asked for.

import type { JSX } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { type Details, type Layout, hasCalls } from "../answers";
import { useAnswer } from "../data";
import { embedded } from "../embedded";
import * as format from "../format";
import { Canvas, type Pen, offset, useSize } from "../parts/canvas";
import { useTip } from "../parts/tip";
import { matcher } from "../search";
import { type Span, get, getSpan, set } from "../state";
import { LABEL_WIDTH, useGestures } from "./gestures";
import * as paint from "./paint";
import { INNER_LANE, PADDING, heightOf, isFolded, rowsOf } from "./rows";
import { describeRun, paintSamples, runAt } from "./samples";
import { type Slice, slicesOf } from "./slices";
import { HeatMap, PathStrip, Ruler, WholeRun } from "./strips";
import { type Scale, fit, scaleOf, selectNear, selection, view } from "./view";

/** So much more is asked for on each side, so that a short move finds it there. */
const MARGIN = 0.15;
/** How far from a call, in pixels, the pointer may be. */
const REACH = 3;

interface Props {
  trace: number;
  layout: Layout;
  /** How much time there is to show. */
  length: number;
  call?: Details | null;
}

function RangeShade({ scale, range }: { scale: Scale; range: Span }): JSX.Element | null {
  if (range[1] < scale.span[0] || range[0] > scale.span[1]) return null;
  const [left, right] = [Math.max(0, scale.x(range[0])), Math.min(scale.width, scale.x(range[1]))];
  return (
    <div class="range" style={{ left: `${LABEL_WIDTH + left}px`, width: `${right - left}px` }}>
      <span>{format.duration(range[1] - range[0])}</span>
    </div>
  );
}

function describe(layout: Layout, { start, end, site: index, busy, calls }: Slice): string[] {
  const site = layout.sites[index];
  if (!site) return [];
  const length = format.duration(end - start);
  return calls === 1
    ? [site.name, length, format.site(site)]
    : [
        `mostly ${site.name}`,
        `${format.plural(calls, "call")}, in ${format.percent(busy)} of ${length}`,
        format.site(site),
      ];
}

export function Board({ trace, layout, length, call = null }: Props): JSX.Element {
  const [[board, whole], [list, size]] = [useSize(), useSize()];
  const [scroll, setScroll] = useState(0);
  const [tip, showTip] = useTip();
  const scale = scaleOf(view(length), Math.max(size.width - LABEL_WIDTH, 1));
  const [handlers, dragged] = useGestures(length, scale);

  const selected = selection(trace, layout)?.track;
  const rows = useMemo(
    () => rowsOf(trace, layout, size.height),
    [layout, size.height, get("open"), get("fold"), get("helpers"), get("samples"), selected],
  );
  const rowOf = useMemo(() => new Map(rows.flatMap((row) => (row.kind === "track" ? [[row.track, row]] : []))), [rows]);
  const inSight = rows.filter((row) => row.top + row.height > scroll - 60 && row.top < scroll + size.height + 60);
  useEffect(() => {
    const [row, box] = [rowOf.get(selected ?? -1), list.current];
    const isHidden = row && box && (row.top < box.scrollTop || row.top + row.height > box.scrollTop + size.height);
    if (isHidden) box.scrollTop = row.top - Math.max(0, size.height - row.height) / 2;
  }, [selected, size.height]);

  const [from, to] = scale.span;
  const margin = from === 0 && to >= length ? 0 : MARGIN;
  const question = {
    trace,
    from: Math.max(0, Math.floor(from - margin * (to - from))),
    to: Math.ceil(to + margin * (to - from)),
    width: Math.ceil(scale.width * (1 + 2 * margin)),
    tracks: inSight.flatMap((row) => (row.kind === "track" ? [row.track] : [])).join(),
    counters: inSight.flatMap((row) => (row.kind === "counter" ? [row.counter] : [])).join(),
    lanes: inSight.flatMap((row) => (row.kind === "samples" ? [row.lane] : [])).join(),
  };
  const answer = useAnswer("tile", size.width > 0 ? question : null);
  const [tile, text] = [answer.value, get("find")];
  const matches = useMemo(() => (text ? layout.sites.map(matcher(text)) : null), [layout, text]);
  const scene = tile && { layout, scale, tile, matches, call, rowOf };
  const [hasArrows, hasPath] = [get("arrows") !== "off", get("path") !== "off"];

  const paintRows = (pen: Pen) => {
    paint.paintGrid(pen, scale, size.height);
    if (!scene) return;
    pen.translate(0, -scroll);
    for (const row of inSight) {
      if (row.kind === "track") paint.paintTrack(pen, scene, row);
      if (row.kind === "samples") paintSamples(pen, scene, row);
      if (row.kind === "counter") paint.paintCounter(pen, scene, row);
    }
    if (hasPath) paint.paintPath(pen, scene);
    if (hasArrows) paint.paintArrows(pen, scene);
    paint.paintPartner(pen, scene);
    paint.paintSelection(pen, scene);
  };

  const under = (event: MouseEvent) => {
    const { x, y } = offset(event);
    const [time, near] = [scale.time(x), scale.time(REACH) - from];
    const row = inSight.find(({ top, height }) => top <= y + scroll && y + scroll < top + height);
    if (row?.kind === "samples" && tile) return { row, time, near, run: runAt(tile, row.lane, time, near) };
    if (row?.kind !== "track" || !tile) return { row, time, near };
    const lowest = (layout.tracks[row.track]?.lanes ?? 1) - 1;
    const depth = Math.min(lowest, Math.max(0, Math.ceil((y + scroll - row.top - PADDING - row.lane) / INNER_LANE)));
    const distance = (slice: Slice) => Math.max(slice.start - time, time - slice.end, 0);
    const close = slicesOf(tile, row.track).filter((slice) => slice.depth === depth && distance(slice) <= near);
    return {
      row,
      time,
      near,
      at: { time, depth, track: row.track },
      slice: close.sort((a, b) => distance(a) - distance(b))[0],
    };
  };
  const hover = (event: MouseEvent) => {
    const { row, time, slice, run } = under(event);
    if (row?.kind === "counter" && tile) {
      const value = paint.readingsOf(tile, row.counter).findLast(([at]) => at <= time)?.[3] ?? null;
      showTip(event, value === null ? null : [row.label, format.amount(value, layout.counters[row.counter]?.unit)]);
    } else showTip(event, slice ? describe(layout, slice) : run ? describeRun(run) : null);
  };
  const select = (event: MouseEvent) => {
    const { at, near, slice } = under(event);
    if (!at || !slice) set({ call: null, finding: null });
    else void selectNear(trace, at, 2 * near).then((found) => found && set({ page: "timeline", trace }));
  };
  const zoomTo = (event: MouseEvent) => {
    const { slice, run } = under(event);
    if (slice) fit(length, [slice.start, slice.end]);
    else if (run && run[0][0] < run[0][1]) fit(length, [run[0][0], run[0][1]]);
  };

  const range = dragged ?? getSpan("range");
  const isBeyondFile = embedded && embedded.resolution_ns > 2 * (scale.time(1) - from);
  const notes = [
    hasArrows &&
      scene &&
      !paint.arrowsOf(scene) &&
      (embedded && !tile.messages ? "There are too many messages for this file" : "Zoom in to see messages"),
    isBeyondFile &&
      embedded &&
      embedded.resolution_ns > 1 &&
      `This file merges calls under ${format.duration(embedded.resolution_ns)}`,
    layout.tracks.length + layout.lanes.length === 0 && "No call was recorded",
  ].filter(Boolean);
  const parts = { trace, layout, scale };
  return (
    <div
      ref={board}
      class="board"
      aria-busy={!answer.isCurrent || tile?.is_partial}
      style={{ "--label": `${LABEL_WIDTH}px` }}
      {...handlers}
    >
      {size.width > 0 && <WholeRun {...parts} length={length} />}
      <div class="zoomed">
        <Ruler scale={scale} />
        {hasPath && hasCalls(layout) && <PathStrip {...parts} tile={tile} />}
        {size.width > 0 && isFolded(layout) && <HeatMap {...parts} room={whole.height} />}
        <div
          ref={list}
          class="rows"
          tabIndex={0}
          role="application"
          aria-label="Timeline. Arrow keys select calls; W, A, S and D zoom and move."
          onScroll={(event) => setScroll(event.currentTarget.scrollTop)}
        >
          <div style={{ height: `${Math.max(heightOf(rows), size.height)}px` }}>
            <div
              class="tracks"
              onPointerMove={hover}
              onPointerLeave={(event) => showTip(event, null)}
              onClick={select}
              onDblClick={zoomTo}
            >
              <Canvas width={scale.width} height={size.height} paint={paintRows} />
            </div>
            {inSight.map((row) => (
              <div
                key={row.top}
                class={`label ${row.kind} ${row.isInner ? "inner" : ""}`}
                title={row.title}
                style={{ top: `${row.top}px`, height: `${row.height}px` }}
              >
                <span>{row.label}</span>
              </div>
            ))}
          </div>
        </div>
        {range && <RangeShade scale={scale} range={range} />}
        {notes.length > 0 && <p class="aside">{notes.join(". ")}</p>}
      </div>
      {!dragged && tip}
    </div>
  );
}
