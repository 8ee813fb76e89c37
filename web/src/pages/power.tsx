import type { JSX } from "preact";
import type { Energy, Power } from "../answers";
import { useAnswer } from "../data";
import * as format from "../format";
import { Loaded } from "../parts/loaded";
import { Table, numbers, texts } from "../parts/table";
import type { PageProps } from "../routes";
import { href, inRange } from "../state";

type Row = Energy & { whole: string };
type Sensor = Power["sensors"][number];

const flatten = (rows: Energy[], whole = ""): Row[] =>
  rows.flatMap((row) => [{ ...row, whole }, ...flatten(row.parts, row.sensor)]);

function Readings({ power: { energy, sensors } }: { power: Power }): JSX.Element {
  const total = (value: (row: Energy) => number) => energy.reduce((sum, row) => sum + value(row), 0);
  const energyColumns = [
    texts<Row>("Host", (row) => row.host),
    texts<Row>("Sensor", (row) => row.sensor),
    texts<Row>("Within", (row) => row.whole),
    numbers<Row>(
      "Energy",
      (row) => row.joules,
      (joules) => format.amount(joules, "J"),
      true,
    ),
    numbers<Row>(
      "Mean",
      (row) => row.mean_watts,
      (watts) => format.amount(watts, "W"),
    ),
  ];
  const level = (title: string, field: "mean" | "min" | "max") => ({
    ...numbers<Sensor>(title, (row) => row[field], format.amount),
    show: (row: Sensor) => format.amount(row[field], row.unit),
  });
  const sensorColumns = [
    texts<Sensor>("Host", (row) => row.host),
    texts<Sensor>("Sensor", (row) => row.name),
    level("Mean", "mean"),
    level("Lowest", "min"),
    level("Highest", "max"),
  ];
  if (sensors.length === 0) return <p class="empty">No sensor was read in this time.</p>;
  return (
    <>
      {energy.length > 0 && (
        <>
          <h2>
            Energy,{" "}
            {format.amount(
              total((row) => row.joules),
              "J",
            )}{" "}
            at{" "}
            {format.amount(
              total((row) => row.mean_watts),
              "W",
            )}
          </h2>
          <Table name="energy" columns={energyColumns} rows={flatten(energy)} />
          <p class="note">A sensor that is within another does not add to the total.</p>
        </>
      )}
      <h2>Sensors</h2>
      <Table name="sensors" columns={sensorColumns} rows={sensors} />
      <p class="note">
        Each has a track on the <a href={href({ page: "timeline" })}>timeline</a>. A range dragged there restricts this
        page.
      </p>
    </>
  );
}

export function PowerPage({ trace }: PageProps): JSX.Element {
  return (
    <div class="sheet">
      <Loaded answer={useAnswer("power", inRange(trace))}>{(power) => <Readings power={power} />}</Loaded>
    </div>
  );
}
