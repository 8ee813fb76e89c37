// All that the page shows is in its address, after the `#`, so a link or a reload brings it back.

import { signal } from "@preact/signals";
import type { Question } from "./answers";

export type Span = readonly [from: number, to: number];
export type Changes = Record<string, string | number | null>;

const read = () => new URLSearchParams(location.hash.slice(1));
const fields = signal(read());
let writing: ReturnType<typeof setTimeout> | undefined;

function cancel(): void {
  clearTimeout(writing);
  writing = undefined;
}

function write(): void {
  if (writing !== undefined) history.replaceState(null, "", `#${fields.value}`);
  cancel();
}

// Unlike `hashchange`, this comes before a waiting write can undo the move.
addEventListener("popstate", () => {
  cancel();
  fields.value = read();
});
// The entry that a link leaves behind must be up to date, for Back.
addEventListener("click", write, true);

export function get(name: string): string | null {
  return fields.value.get(name);
}

/** Whole numbers from 0, separated by `_`. Anything else counts as absent. */
export function getNumbers(name: string): number[] | null {
  const text = get(name);
  const numbers = text ? text.split("_").map(Number) : [];
  return text !== null && numbers.every((number) => Number.isSafeInteger(number) && number >= 0) ? numbers : null;
}

export function getSpan(name: string): Span | null {
  const [from, to] = getNumbers(name) ?? [];
  return from !== undefined && to !== undefined && from < to ? [from, to] : null;
}

export function spanText([from, to]: Span): string {
  const start = Math.max(0, Math.round(from));
  return `${start}_${Math.max(start + 1, Math.round(to))}`;
}

function changed(changes: Changes): URLSearchParams {
  const next = new URLSearchParams(fields.value);
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) next.delete(name);
    else next.set(name, String(value));
  }
  return next;
}

/** For a link, which makes an entry in the browser's history. */
export function href(changes: Changes): string {
  return `#${changed(changes)}`;
}

/** For changes that come many to a second. Browsers limit how often the address may be written. */
export function set(changes: Changes): void {
  fields.value = changed(changes);
  clearTimeout(writing);
  writing = setTimeout(write, 100);
}

/** The part of a question that restricts it to the dragged range. */
export function inRange(trace: number): Question {
  const range = getSpan("range");
  return { trace, from: range?.[0], to: range?.[1] };
}
