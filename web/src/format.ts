// Numbers and places, as the text report writes them.

import type { Location, Who } from "./answers";

function scaled(value: number, units: string[]): string {
  let unit = 0;
  for (; Math.abs(value) >= 999.5 && unit + 1 < units.length; unit++) value /= 1000;
  const size = Math.abs(value);
  const decimals = unit === 0 || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;
  return `${value.toFixed(decimals)} ${units[unit] ?? ""}`;
}

export const duration = (ns: number): string => scaled(ns, ["ns", "µs", "ms", "s"]);
export const bytes = (count: number): string => scaled(count, ["B", "kB", "MB", "GB", "TB", "PB"]);
export const count = (number: number): string => number.toLocaleString("en");
export const plural = (number: number, noun: string): string => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const fileName = (path: string): string => path.replace(/\/+$/, "").split("/").at(-1) ?? path;

/** Three significant digits, or all of a whole number below 100,000. */
export function amount(value: number, unit = ""): string {
  if (unit === "B") return bytes(value);
  if (Math.abs(value) >= 1e5 && unit.length <= 1) return scaled(value, ["", "k", "M", "G", "T", "P"]) + unit;
  return `${Math.abs(value) >= 100 ? Math.round(value) : Number(value.toPrecision(3))} ${unit}`.trim();
}

export function percent(part: number, whole = 1): string {
  const value = (100 * part) / (whole || 1);
  return `${value.toFixed(Math.abs(value) < 9.95 ? 1 : 0)}%`;
}

/** A time with the digits that tell it from one a `step` away, in the unit that suits `latest`. */
export function moment(ns: number, step: number, latest = ns): string {
  const [size, unit] = latest >= 1e9 ? [1e9, "s"] : latest >= 1e6 ? [1e6, "ms"] : [1e3, "µs"];
  const decimals = Math.max(0, Math.ceil(Math.log10(size / Math.max(step, 1)) - 1e-9));
  return `${(ns / size).toFixed(decimals)} ${unit}`;
}

export function site(location: Partial<Location>): string {
  return location.file && location.line ? `${fileName(location.file)}:${location.line}` : (location.site ?? "");
}

export function who({ rank, thread, queue }: Pick<Who, "rank" | "queue"> & { thread: number | null }): string {
  if (queue !== undefined) return rank !== null ? `rank ${rank}, queue ${queue}` : `queue ${queue}`;
  return rank !== null ? `rank ${rank}` : thread !== null ? `thread ${thread}` : "others";
}

/** As a shell would take it. */
export function command(words: string[]): string {
  return words.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(" ");
}
