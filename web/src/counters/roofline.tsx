import type { JSX } from "preact";
import * as format from "../format";
import { href } from "../state";
import { type Counters, type Kernel, title } from "./answers";

const [WIDTH, HEIGHT, LEFT, TOP, BOTTOM] = [480, 250, 46, 12, 34];
const MOST_DOTS = 200;

/** The powers of ten that enclose the values, at most a dozen. */
function decades(values: number[]): number[] {
  const high = Math.ceil(Math.log10(Math.max(...values)));
  const low = Math.max(Math.floor(Math.log10(Math.min(...values))), high - 12);
  return Array.from({ length: Math.max(high - low, 1) + 1 }, (_, index) => low + index);
}

const label = (power: number) =>
  power < 3
    ? String(Number((10 ** power).toPrecision(1)))
    : `${10 ** (power % 3)}${" kMGTPE"[Math.floor(power / 3)] ?? ""}`;

/** The chosen kernel's roof, with the other kernels that ran on its GPU and count the same operations. */
export function RooflineChart({ counters, kernel }: { counters: Counters; kernel: Kernel }): JSX.Element {
  const [own, bandwidth] = [kernel.roofline, counters.gpus[kernel.gpu]?.memory_bytes_per_s];
  if (!own || !bandwidth) {
    return <p class="empty">A roofline needs counts of operations and of memory's bytes, and the GPU's peaks.</p>;
  }
  const dots = counters.kernels.flatMap((it, index) =>
    it.gpu === kernel.gpu && it.roofline?.unit === own.unit && it.roofline.per_s && (index < MOST_DOTS || it === kernel)
      ? [{ it, index, across: it.roofline.intensity, up: it.roofline.per_s }]
      : [],
  );
  const ridge = own.peak_per_s / bandwidth;
  const xs = decades([ridge / 20, ridge * 4, own.intensity, ...dots.map((dot) => dot.across)]);
  const [left = 0, right = 1] = [xs[0], xs.at(-1)];
  const ys = decades([own.peak_per_s * 1.3, bandwidth * 10 ** left, ...dots.map((dot) => dot.up)]);
  const [low = 0, high = 1] = [ys[0], ys.at(-1)];
  const x = (value: number) => LEFT + ((WIDTH - LEFT - 14) * (Math.log10(value) - left)) / (right - left);
  const y = (value: number) => TOP + ((HEIGHT - TOP - BOTTOM) * (high - Math.log10(value))) / (high - low);
  const rate = (value: number) => `${format.amount(value / 1e9)} G${own.unit}/s`;
  const operations = own.unit === "op" ? "Vector operations" : "FLOP";
  return (
    <figure class="curve roofline">
      <figcaption>
        {operations} a second: {own.per_s ? <b>{rate(own.per_s)}</b> : "not collected"}, under a roof of{" "}
        {rate(own.roof_per_s)}
      </figcaption>
      <svg viewBox={`0 0 ${WIDTH} ${HEIGHT}`} role="group" aria-label="Roofline">
        {xs.map((power) => (
          <>
            <path class="grid" d={`M${x(10 ** power)} ${TOP}V${HEIGHT - BOTTOM}`} />
            <text x={x(10 ** power)} y={HEIGHT - BOTTOM + 14} text-anchor="middle">
              {label(power)}
            </text>
          </>
        ))}
        {ys.map((power) => (
          <>
            <path class="grid" d={`M${LEFT} ${y(10 ** power)}H${x(10 ** right)}`} />
            <text x={LEFT - 6} y={y(10 ** power) + 4} text-anchor="end">
              {label(power)}
            </text>
          </>
        ))}
        <text x={WIDTH - 14} y={HEIGHT - 3} text-anchor="end">
          {operations} for each byte of memory
        </text>
        <path
          class="steps"
          d={`M${LEFT} ${y(bandwidth * 10 ** left)}L${x(ridge)} ${y(own.peak_per_s)}H${x(10 ** right)}`}
        />
        <path class="guide" d={`M${x(own.intensity)} ${HEIGHT - BOTTOM}V${y(own.roof_per_s)}`} />
        {dots.map(({ it, index, across, up }) => (
          <a href={href({ kernel: index })} aria-current={it === kernel}>
            <circle cx={x(across)} cy={y(up)} r={it === kernel ? 6 : 4} />
            <title>{`${title(it)}: ${rate(up)} at ${format.amount(across)} a byte`}</title>
          </a>
        ))}
      </svg>
    </figure>
  );
}
