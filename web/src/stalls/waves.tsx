import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import * as format from "../format";
import { Canvas, type Pen, offset, useSize } from "../parts/canvas";
import { useTip } from "../parts/tip";
import { getNumbers, getSpan, set, spanText } from "../state";
import { colour } from "../theme";
import { COLOURS, type Stalls, type Stream, type Wave, site } from "./answers";

const [LEFT, TOP, ROW, AXIS] = [96, 48, 12, 20];
const FEWEST_CYCLES = 32;

const place = (wave: Wave) => wave.simd * 32 + wave.slot;

const name = ({ engine, dispatch, file }: Stream) =>
  engine === null ? file : `Engine ${engine}${dispatch === null ? "" : `, dispatch ${dispatch}`}`;

/** A row for each slot of the traced SIMDs, under the number of waves in the whole engine. */
export function Waves({ stalls }: { stalls: Stalls }): JSX.Element | null {
  const [box, { width }] = useSize();
  const [tip, showTip] = useTip();
  const usual = Math.max(
    0,
    stalls.streams.findIndex((it) => it.waves.length > 0),
  );
  const chosen = Math.min(getNumbers("stream")?.[0] ?? usual, stalls.streams.length - 1);
  const stream = stalls.streams[chosen];
  const rows = useMemo(() => [...new Set(stream?.waves.map(place))].sort((a, b) => a - b), [stream]);
  if (!stream) return null;
  const last = Math.max(stream.cycles, FEWEST_CYCLES);
  const shownEnd = stream.waves.reduce((end, wave) => Math.max(end, wave.end), 1);
  const isPartial = stream.wave_count > stream.waves.length;
  const [from, to] = getSpan("cycles") ?? [0, isPartial ? shownEnd : last];
  const x = (cycle: number) => LEFT + Math.max(0, Math.round(((cycle - from) / (to - from)) * (width - LEFT)));
  const height = TOP + rows.length * ROW + AXIS;

  const paint = (pen: Pen) => {
    const most = Math.max(1, ...stream.occupancy);
    pen.fillStyle = colour("code-1");
    stream.occupancy.forEach((waves, index) => {
      const [start, end] = [index, index + 1].map((at) => x(Math.min(at * stream.occupancy_cycles, last)));
      pen.fillRect(start ?? 0, TOP - 6, (end ?? 0) - (start ?? 0), (-(TOP - 10) * waves) / most);
    });
    for (const wave of stream.waves.filter((it) => it.end > from && it.start < to)) {
      let start = wave.start;
      for (const [end, cause] of wave.spans) {
        pen.fillStyle = colour(COLOURS[cause]);
        pen.fillRect(
          x(start),
          TOP + rows.indexOf(place(wave)) * ROW,
          Math.max(x(end) - x(start), end > from ? 1 : 0),
          ROW - 2,
        );
        start = end;
      }
    }
    pen.fillStyle = colour("faint");
    pen.fillText("Whole engine,", 0, 14);
    pen.fillText(`up to ${Math.round(most)}`, 0, 28);
    rows.forEach((row, index) => pen.fillText(`SIMD ${row >> 5}, ${row % 32}`, 0, TOP + (index + 0.5) * ROW));
    for (const part of [0, 0.25, 0.5, 0.75, 1]) {
      const cycle = Math.round(from + part * (to - from));
      pen.textAlign = part === 0 ? "left" : part === 1 ? "right" : "center";
      pen.fillText(format.count(cycle) + (part === 1 ? " cycles" : ""), x(cycle), height - AXIS / 2);
    }
  };

  const under = (event: MouseEvent) => {
    const at = offset(event);
    const cycle = from + ((at.x - LEFT) / (width - LEFT)) * (to - from);
    const row = at.x >= LEFT ? rows[Math.floor((at.y - TOP) / ROW)] : undefined;
    const wave = stream.waves.find((it) => place(it) === row && it.start <= cycle && cycle < it.end);
    return { cycle, wave, span: wave?.spans.find(([end]) => cycle < end) };
  };
  const hover = (event: MouseEvent) => {
    const { wave, span } = under(event);
    const instruction = stalls.instructions[span?.[2] ?? -1];
    showTip(
      event,
      wave
        ? [
            stalls.functions[wave.function ?? -1]?.name ?? "A wave in unknown code",
            `${format.plural(wave.instructions, "instruction")} in ${format.plural(wave.end - wave.start, "cycle")}`,
            span ? `Here mostly ${stalls.causes.find((it) => it.cause === span[1])?.title ?? "idle"}` : "",
            instruction ? `${instruction.text} at ${site(instruction)}` : "",
          ]
        : null,
    );
  };
  const show = (start: number, cycles: number) => {
    const length = Math.min(Math.max(cycles, FEWEST_CYCLES), last);
    const first = Math.min(Math.max(start, 0), last - length);
    set({ cycles: spanText([first, first + length]) });
  };
  const zoom = (cycle: number, factor: number) => show(cycle - (cycle - from) * factor, (to - from) * factor);
  const press = (event: KeyboardEvent) => {
    const [key, length] = [event.key.toLowerCase(), to - from];
    if (key === "w" || key === "s") zoom(from + length / 2, key === "w" ? 0.5 : 2);
    if (key === "a" || key === "d") show(from + (key === "a" ? -length : length) / 4, length);
  };
  const turn = (event: WheelEvent) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    zoom(under(event).cycle, event.deltaY < 0 ? 0.7 : 1 / 0.7);
  };
  return (
    <>
      <div class="tools">
        <select aria-label="Stream" onChange={(event) => set({ stream: event.currentTarget.value, cycles: null })}>
          {stalls.streams.map((it, index) => (
            <option value={index} selected={index === chosen}>
              {name(it)}: {format.plural(it.wave_count, "wave")}
            </option>
          ))}
        </select>
        {getSpan("cycles") && <button onClick={() => set({ cycles: null })}>Show all</button>}
        <span class="note">
          {isPartial && `The first ${format.count(stream.waves.length)} are shown. `}A click shows the instruction, and
          a double click the wave alone. Ctrl and the wheel, or W, A, S and D, zoom and move.
        </span>
      </div>
      <div
        ref={box}
        class="waves"
        tabIndex={0}
        aria-label="The waves over time"
        onKeyDown={press}
        onWheel={turn}
        onMouseMove={hover}
        onMouseLeave={(event) => showTip(event, null)}
        onClick={(event) => set({ at: under(event).span?.[2] ?? getNumbers("at")?.[0] ?? null })}
        onDblClick={(event) => {
          const { wave } = under(event);
          if (wave) show(wave.start, wave.end - wave.start);
        }}
      >
        <Canvas width={width} height={height} paint={paint} />
        {tip}
      </div>
    </>
  );
}
