import type { JSX } from "preact";
import * as format from "../format";
import { type Curve, RESOURCES } from "./answers";

const [WIDTH, HEIGHT, LEFT, TOP, BOTTOM] = [270, 130, 26, 10, 20];

/** The waves on a SIMD as one resource varies, with a dot where the kernel is. */
export function CurveChart({
  curve,
  waves,
  most,
  isLimit,
}: {
  curve: Curve;
  waves: number;
  most: number;
  isLimit: boolean;
}): JSX.Element {
  const end = Math.max(curve.steps.at(-1)?.[0] ?? 1, curve.value);
  const x = (value: number) => LEFT + ((WIDTH - LEFT - 8) * value) / end;
  const y = (count: number) => TOP + (HEIGHT - TOP - BOTTOM) * (1 - count / most);
  const text = (value: number) => format.count(value) + (curve.resource === "lds" ? " B" : "");
  const path = curve.steps.map(([highest, count], index) => `${index ? "V" : `M${LEFT} `}${y(count)}H${x(highest)}`);
  return (
    <figure class="curve">
      <figcaption>
        Waves by {RESOURCES[curve.resource]}: <b>{text(curve.value)}</b> {isLimit && <span class="limit">limits</span>}
      </figcaption>
      <svg viewBox={`0 0 ${WIDTH} ${HEIGHT}`} role="img" aria-label={`Waves by ${RESOURCES[curve.resource]}`}>
        {[0, most / 2, most].map((count) => (
          <>
            <path class="grid" d={`M${LEFT} ${y(count)}H${x(end)}`} />
            <text x={LEFT - 6} y={y(count) + 4} text-anchor="end">
              {count}
            </text>
          </>
        ))}
        {[0, end / 2, end].map((value, index) => (
          <text x={x(value)} y={HEIGHT - 4} text-anchor={["start", "middle", "end"][index]}>
            {format.count(Math.round(value))}
          </text>
        ))}
        <path class="steps" d={path.join("")} />
        <circle cx={x(curve.value)} cy={y(waves)} r={4.5} />
        {curve.steps.map(([highest, count], index) => {
          const from = x(curve.steps[index - 1]?.[0] ?? 0);
          return (
            <rect x={from} y={0} width={x(highest) - from} height={HEIGHT - BOTTOM}>
              <title>{`Up to ${text(highest)}: ${format.plural(count, "wave")}`}</title>
            </rect>
          );
        })}
      </svg>
    </figure>
  );
}
