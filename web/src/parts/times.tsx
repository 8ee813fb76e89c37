// The columns that all tables of calls share.

import type { Layout, Times } from "../answers";
import * as format from "../format";
import { FunctionLink } from "./links";
import { type Column, numbers, texts } from "./table";

export function nameColumn<Row extends { name: string }>(layout: Layout, title = "Function"): Column<Row> {
  return texts(
    title,
    (row) => row.name,
    (row) => <FunctionLink name={row.name} layout={layout} />,
  );
}

export function timeColumns<Row extends Times>(): Column<Row>[] {
  return [
    numbers("Self time", (row) => row.self_ns, format.duration, true),
    numbers("Calls", (row) => row.calls, format.count),
    numbers("Total time", (row) => row.total_ns, format.duration),
    numbers("Median", (row) => row.p50_ns, format.duration),
    numbers("99th percentile", (row) => row.p99_ns, format.duration),
    numbers("Longest", (row) => row.max_ns, format.duration),
  ];
}
