import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import * as format from "../format";
import { get, set } from "../state";

export interface Column<Row> {
  title: string;
  /** What it sorts by. */
  value: (row: Row) => number | string | null;
  show: (row: Row) => ComponentChildren;
  isNumber?: boolean;
  hasBar?: boolean;
}

export function numbers<Row>(
  title: string,
  value: (row: Row) => number | null,
  text: (value: number) => string,
  hasBar = false,
): Column<Row> {
  const show = (row: Row) => {
    const number = value(row);
    return number === null ? "" : text(number);
  };
  return { title, value, show, isNumber: true, hasBar };
}

export function texts<Row>(title: string, value: (row: Row) => string, show: Column<Row>["show"] = value): Column<Row> {
  return { title, value, show };
}

interface Props<Row> {
  /** Names it for screen readers, and its order in the address. */
  name: string;
  columns: Column<Row>[];
  rows: Row[];
  /** How many rows it shows at first. */
  first?: number;
}

const collator = new Intl.Collator("en", { numeric: true });

export function Table<Row>({ name, columns, rows, first = 100 }: Props<Row>): JSX.Element {
  const [shown, setShown] = useState(first);
  const field = `sort-${name}`;
  const order = get(field) ?? "";
  const isFalling = order.startsWith("-");
  const sorting = columns.find(({ title }) => title === order.replace(/^-/, ""));
  const compare = (a: number | string | null, b: number | string | null) =>
    typeof a === "string" ? collator.compare(a, String(b)) : (a ?? -1) - Number(b ?? -1);
  const sorted = sorting
    ? rows.toSorted((a, b) => (isFalling ? -1 : 1) * compare(sorting.value(a), sorting.value(b)))
    : rows;
  const size = (column: Column<Row>, row: Row) => Math.abs(Number(column.value(row)));
  const largest = columns.map((column) =>
    column.hasBar ? rows.reduce((most, row) => Math.max(most, size(column, row)), 1) : 1,
  );

  const heading = (column: Column<Row>) => {
    const falls = column === sorting ? !isFalling : column.isNumber;
    return (
      <th
        class={column.isNumber ? "number" : ""}
        aria-sort={column !== sorting ? "none" : isFalling ? "descending" : "ascending"}
      >
        <button onClick={() => set({ [field]: (falls ? "-" : "") + column.title })}>{column.title}</button>
      </th>
    );
  };
  const cell = (row: Row) => (column: Column<Row>, at: number) => (
    <td
      class={column.hasBar ? "number bar" : column.isNumber ? "number" : "text"}
      style={column.hasBar ? { "--part": size(column, row) / (largest[at] ?? 1) } : {}}
    >
      {column.show(row)}
    </td>
  );
  if (rows.length === 0) return <p class="empty">Nothing here matches.</p>;
  return (
    <div class="table">
      <table aria-label={name}>
        <thead>
          <tr>{columns.map(heading)}</tr>
        </thead>
        <tbody>
          {sorted.slice(0, shown).map((row) => (
            <tr>{columns.map(cell(row))}</tr>
          ))}
        </tbody>
      </table>
      {rows.length > shown && (
        <button class="more" onClick={() => setShown(shown * 4)}>
          Show more of {format.count(rows.length)}
        </button>
      )}
    </div>
  );
}
