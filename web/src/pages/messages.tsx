import type { JSX } from "preact";
import type { Matrix } from "../answers";
import { useAnswer } from "../data";
import * as format from "../format";
import { Canvas, type Pen, Ramp, offset } from "../parts/canvas";
import { Choice, chosen } from "../parts/choice";
import { Loaded } from "../parts/loaded";
import { Table, numbers } from "../parts/table";
import { useTip } from "../parts/tip";
import type { PageProps } from "../routes";
import { inRange } from "../state";
import { colour, rampColour } from "../theme";

const MEASURES = { bytes: "Bytes", counts: "Messages" };
const [MARGIN, LARGEST_GRID, LARGEST_CELL] = [52, 560, 70];
/** The least traffic still stands out from none. */
const FAINTEST = 0.12;

function Grid({ matrix, measure }: { matrix: Matrix; measure: keyof typeof MEASURES }): JSX.Element {
  const [tip, showTip] = useTip();
  const { side, ranks, ranks_per_cell: each } = matrix;
  const [values, text] = [matrix[measure], measure === "bytes" ? format.bytes : format.count];
  const [most, cell] = [
    values.reduce((a, b) => Math.max(a, b), 0),
    Math.min(LARGEST_CELL, Math.floor(LARGEST_GRID / side)),
  ];
  const [size, gap] = [MARGIN + side * cell, cell > 8 ? 1 : 0];

  const paint = (pen: Pen) => {
    pen.textAlign = "center";
    values.forEach((value, at) => {
      const [x, y] = [MARGIN + (at % side) * cell, MARGIN + Math.floor(at / side) * cell];
      const heat = matrix.counts[at] ? FAINTEST + ((1 - FAINTEST) * value) / (most || 1) : 0;
      pen.fillStyle = rampColour(heat);
      pen.fillRect(x, y, cell - gap, cell - gap);
      pen.fillStyle = colour(heat > 0.6 ? "surface" : "ink");
      if (heat && cell >= 56) pen.fillText(text(value), x + cell / 2, y + cell / 2, cell - 6);
    });
    pen.fillStyle = colour("faint");
    for (let at = 0; at < side; at += 2 ** Math.max(0, Math.ceil(Math.log2(32 / cell)))) {
      pen.fillText(String(at * each), MARGIN + (at + 0.5) * cell, MARGIN - 10);
      pen.fillText(String(at * each), MARGIN - 16, MARGIN + (at + 0.5) * cell);
    }
    pen.fillText("receiver", (size + MARGIN) / 2, 16);
    pen.rotate(-Math.PI / 2);
    pen.fillText("sender", -(size + MARGIN) / 2, 10);
  };
  const describe = (event: MouseEvent) => {
    const { x, y } = offset(event);
    const [from, to] = [Math.floor((y - MARGIN) / cell), Math.floor((x - MARGIN) / cell)];
    if (Math.min(from, to) < 0 || Math.max(from, to) >= side) return null;
    const who = (at: number) =>
      each === 1 ? `rank ${at}` : `ranks ${at * each}-${Math.min(ranks, (at + 1) * each) - 1}`;
    const at = from * side + to;
    return [
      `${who(from)} → ${who(to)}`,
      `${format.plural(matrix.counts[at] ?? 0, "message")}, ${format.bytes(matrix.bytes[at] ?? 0)}`,
    ];
  };
  return (
    <figure class="matrix">
      <div
        role="img"
        aria-label="Traffic by sender and receiver"
        onPointerMove={(event) => showTip(event, describe(event))}
        onPointerLeave={(event) => showTip(event, null)}
      >
        <Canvas width={size} height={size} paint={paint} />
      </div>
      <figcaption>
        <Ramp low="0" high={text(most)} />
        {each > 1 && ` for each ${each} × ${each} ranks`}
      </figcaption>
      {tip}
    </figure>
  );
}

export function MessagesPage({ trace }: PageProps): JSX.Element {
  type Pair = Matrix["pairs"][number];
  const measure = chosen("measure", MEASURES);
  const columns = [
    numbers<Pair>("From", (row) => row.from, String),
    numbers<Pair>("To", (row) => row.to, String),
    numbers<Pair>("Bytes", (row) => row.bytes, format.bytes, true),
    numbers<Pair>("Messages", (row) => row.count, format.count),
    numbers<Pair>("Mean size", (row) => row.bytes / (row.count || 1), format.bytes),
  ];
  return (
    <div class="sheet wide">
      <div class="tools">
        <Choice field="measure" options={MEASURES} />
        <span class="note">Point-to-point messages, by world rank. The table has the largest pairs.</span>
      </div>
      <Loaded answer={useAnswer("matrix", inRange(trace))}>
        {(matrix) =>
          matrix.side === 0 ? (
            <p class="empty">No message was sent here.</p>
          ) : (
            <div class="beside">
              <Grid matrix={matrix} measure={measure} />
              <Table name="pairs" columns={columns} rows={matrix.pairs} first={18} />
            </div>
          )
        }
      </Loaded>
    </div>
  );
}
