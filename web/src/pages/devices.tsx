import type { JSX } from "preact";
import type { Devices, Layout, Location } from "../answers";
import { useAnswer } from "../data";
import * as format from "../format";
import type { KernelRow } from "../kernels/answers";
import { Finder } from "../parts/finder";
import { FunctionLink, SiteLink } from "../parts/links";
import { Loaded } from "../parts/loaded";
import { type Column, Table, numbers, texts } from "../parts/table";
import type { PageProps } from "../routes";
import { matcher } from "../search";
import { get, href, inRange, spanText } from "../state";
import { kernelNamed } from "./kernels";

type RowOf<Name extends keyof Devices> = Devices[Name][number];

const FIRST_ROWS = 12;
/** Each with its colour. */
const CAUSES = {
  transfer: ["a transfer alone", "transfer"],
  communication: ["communication alone", "collective"],
  round_trip: ["idle after a round trip", "receive"],
  sync: ["idle after a wait", "thread"],
  launch: ["idle between launches", "launch"],
  host: ["idle while the host works", "runtime"],
  other: ["held up, or unknown", "band"],
} as const;

function Usage({ row }: { row: RowOf<"devices"> }): JSX.Element {
  const lost = Object.entries(CAUSES).map(
    ([cause, [title, family]]) => [title, family, row.lost_ns[cause] ?? 0] as const,
  );
  const parts = [["kernels", "kernel", row.kernel_ns] as const, ...lost].filter(([, , ns]) => ns > row.span_ns / 500);
  return (
    <section class="usage">
      <h3>
        {row.title} <span class="note">{[row.name, format.duration(row.span_ns)].filter(Boolean).join(", ")}</span>
      </h3>
      <div class="shares" aria-hidden="true">
        {parts.map(([, family, ns]) => (
          <i style={{ flexGrow: ns / row.span_ns, background: `var(--${family})` }} />
        ))}
      </div>
      <p class="legend">
        {parts.map(([title, family, ns]) => (
          <span>
            <i class="swatch" style={{ background: `var(--${family})` }} />
            {title} <b>{format.percent(ns, row.span_ns)}</b>
          </span>
        ))}
      </p>
    </section>
  );
}

function named<Row extends Location & { name: string }>(layout: Layout, title: string, place: string): Column<Row>[] {
  return [
    texts<Row>(
      title,
      (row) => row.name,
      (row) => <FunctionLink name={row.name} layout={layout} />,
    ),
    texts<Row>(place, format.site, (row) => <SiteLink location={row} />),
  ];
}

const shape = (sizes: number[] | null) => sizes?.join("×").replace(/(×1)+$/, "") ?? "";

function kernelColumns(layout: Layout, rows: RowOf<"kernels">[], code: KernelRow[]): Column<RowOf<"kernels">>[] {
  type Row = RowOf<"kernels">;
  const energy = numbers<Row>(
    "Energy",
    (row) => row.joules,
    (joules) => format.amount(joules, "J"),
  );
  const analysis = (row: Row) => {
    const index = kernelNamed(code, row.name);
    const waves = code[index]?.waves_per_simd;
    return (
      index >= 0 && (
        <a title="Show its static analysis" href={href({ page: "kernels", kernel: index, at: null })}>
          {waves ? format.plural(waves, "wave") : "code"}
        </a>
      )
    );
  };
  return [
    ...named<Row>(layout, "Kernel", "Launched at"),
    ...(code.length > 0
      ? [texts<Row>("Occupancy", (row) => String(code[kernelNamed(code, row.name)]?.waves_per_simd ?? ""), analysis)]
      : []),
    numbers<Row>("Total", (row) => row.total_ns, format.duration, true),
    numbers<Row>("Launches", (row) => row.launches, format.count),
    numbers<Row>("Mean", (row) => row.total_ns / row.launches, format.duration),
    ...(rows.some((row) => row.joules !== null) ? [energy] : []),
    numbers<Row>("Queued", (row) => row.delay_ns, format.duration),
    texts<Row>("Grid", (row) => shape(row.grid)),
    texts<Row>("Block", (row) => shape(row.block)),
    numbers<Row>("Registers", (row) => row.registers, format.count),
    numbers<Row>("Shared", (row) => row.shared_bytes, format.bytes),
  ];
}

function lossColumns(layout: Layout): Column<RowOf<"losses">>[] {
  type Row = RowOf<"losses">;
  const worst = ({ worst_start_ns: start, worst_ns: ns }: Row) => (
    <a title="Show it on the timeline" href={href({ page: "timeline", view: spanText([start - ns, start + 2 * ns]) })}>
      {format.duration(ns)}
    </a>
  );
  return [
    texts<Row>("Why", (row) => CAUSES[row.cause][0]),
    ...named<Row>(layout, "Call", "Site"),
    texts<Row>("In", (row) => row.during ?? ""),
    numbers<Row>("Time", (row) => row.ns, format.duration, true),
    { ...numbers<Row>("Longest", (row) => row.worst_ns, format.duration), show: worst },
  ];
}

const table = <Row extends Location & { name: string }>(
  title: string,
  name: string,
  rows: Row[],
  columns: Column<Row>[],
) =>
  rows.length > 0 && [
    <h2>{title}</h2>,
    <Table name={name} columns={columns} rows={rows.filter(matcher(get("find") ?? ""))} first={FIRST_ROWS} />,
  ];
const size = (bytes: number) => (bytes > 0 ? format.bytes(bytes) : "");

export function Mistakes({
  layout,
  found,
}: {
  layout: Layout;
  found: Pick<Devices, "failures" | "leaks">;
}): JSX.Element {
  type Failure = RowOf<"failures">;
  type Leak = RowOf<"leaks">;
  return (
    <>
      {table("Failed calls", "failures", found.failures, [
        ...named<Failure>(layout, "Function", "Site"),
        texts<Failure>("Error", (row) => row.error ?? String(row.code)),
        numbers<Failure>("Times", (row) => row.count, format.count),
      ])}
      {table("Objects that were never released", "leaks", found.leaks, [
        ...named<Leak>(layout, "Made by", "Site"),
        numbers<Leak>("Objects", (row) => row.objects, format.count),
        numbers<Leak>("Bytes", (row) => row.bytes, size),
      ])}
    </>
  );
}

function Tables({ layout, found }: { layout: Layout; found: Devices }): JSX.Element {
  type Transfer = RowOf<"transfers">;
  const code = useAnswer("kernels", {}).value ?? [];
  return (
    <>
      {found.devices.length === 0 && <p class="empty">No device worked in this time.</p>}
      {found.devices.map((row) => (
        <Usage row={row} />
      ))}
      {table("Time with no kernel running", "losses", found.losses, lossColumns(layout))}
      {table("Kernels", "kernels", found.kernels, kernelColumns(layout, found.kernels, code))}
      {table("Transfers", "transfers", found.transfers, [
        ...named<Transfer>(layout, "Transfer", "Launched at"),
        numbers<Transfer>("Total", (row) => row.total_ns, format.duration, true),
        numbers<Transfer>("Count", (row) => row.count, format.count),
        numbers<Transfer>("Bytes", (row) => row.bytes, size),
        numbers<Transfer>(
          "Bandwidth",
          (row) => row.bytes_per_second,
          (rate) => `${format.bytes(rate)}/s`,
        ),
        numbers<Transfer>("Queued", (row) => row.delay_ns, format.duration),
      ])}
      <Mistakes layout={layout} found={found} />
    </>
  );
}

export function DevicesPage({ trace, layout }: PageProps): JSX.Element {
  return (
    <div class="sheet wide">
      <div class="tools">
        <Finder />
        <span class="note">Each device's time, from its first work to its last.</span>
      </div>
      <Loaded answer={useAnswer("devices", inRange(trace))}>
        {(found) => <Tables layout={layout} found={found} />}
      </Loaded>
    </div>
  );
}
