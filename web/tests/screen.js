// Reads what the page shows: its text, its address and its canvases' pixels.

import assert from "node:assert/strict";
import { becomes, eventually } from "./harness.js";

export const COLOURS = { receive: [230, 159, 0], collective: [204, 121, 167], band: [228, 233, 240] };

export const texts = (page, selector) => page.locator(selector).allTextContents();

/** Waits until an element has this among its text. */
export function shows(page, selector, part) {
  return eventually(async () => {
    const found = await texts(page, selector);
    assert.ok(
      found.some((text) => text.includes(part)),
      `${selector} has no "${part}" in ${JSON.stringify(found)}`,
    );
  });
}

export const lacks = (page, selector) => becomes(() => page.locator(selector).count(), 0);
export const press = (page, name) => page.getByRole("button", { name, exact: true }).click();

export async function goTo(page, name) {
  await page.locator("header nav").getByRole("link", { name, exact: true }).click();
  await shows(page, "header [aria-current=page]", name);
}

/** The named columns of a table's rows. */
export function table(page, name, ...titles) {
  return page.locator(`table[aria-label="${name}"]`).evaluate((table, titles) => {
    const [head, ...rows] = [...table.rows].map((row) => [...row.cells].map((cell) => cell.textContent));
    return rows.map((row) => titles.map((title) => row[head.indexOf(title)]).join(" "));
  }, titles);
}

export async function field(page, name) {
  return new URLSearchParams(await page.evaluate(() => location.hash.slice(1))).get(name);
}

/** A span in the address, once it is another than `before`. */
export function span(page, name, before = []) {
  return eventually(async () => {
    const now = (await field(page, name)).split("_").map(Number);
    assert.notDeepEqual(now, before);
    return now;
  });
}

export const callField = ({ track, depth, time }, trace = 0) => [trace, track, depth, time].join("_");

/** The first of the timeline's rows with this label, and a moment on it while `view` is on the screen. */
export function pointAt(page, label, time, [from, to]) {
  return eventually(async () => {
    const row = await page.locator(".board[aria-busy=false] .label.track", { hasText: label }).first().boundingBox();
    const canvas = await page.locator(".tracks canvas").first().boundingBox();
    // Within the outermost lane, and above its text.
    return { x: Math.round(canvas.x + (canvas.width * (time - from)) / (to - from)), y: Math.round(row.y) + 10 };
  });
}

export const middle = (call) => (call.time + call.end) / 2;

/** The red, green, blue and opacity of the canvas at a point of the window. */
export function pixel(page, { x, y }) {
  return page.evaluate(
    ([x, y]) => {
      const canvas = document.elementsFromPoint(x, y).find((element) => element.tagName === "CANVAS");
      const box = canvas.getBoundingClientRect();
      const at = [x - box.x, y - box.y].map((length) => Math.floor(length * devicePixelRatio));
      return [...canvas.getContext("2d").getImageData(...at, 1, 1).data];
    },
    [x, y],
  );
}

/** Waits for a colour at a moment of a row. Arrows can lie over it, unless the address turns them off. */
export function painted(page, label, time, view, colour) {
  return becomes(async () => pixel(page, await pointAt(page, label, time, view)), [...colour, 255]);
}

/** Waits until the panel below the timeline tells of a call. */
export async function selected(page, layout, call) {
  const { process, name } = layout.tracks[call.track];
  await becomes(() => field(page, "call"), callField(call));
  await eventually(async () => {
    const [text] = await texts(page, ".inspector .call");
    assert.ok(text.startsWith(`${layout.sites[call.site].name} `), text);
    assert.ok(text.includes(`${layout.processes[process].name}, ${name}`), text);
    const [, number, unit] = text.match(/start([\d.]+) (µs|ms|s)/);
    const size = { µs: 1e3, ms: 1e6, s: 1e9 }[unit];
    assert.equal((call.time / size).toFixed(number.split(".")[1]?.length ?? 0), number);
  });
}

/** Follows the first finding, and checks that it leads to its worst call and to both of its source lines. */
export async function followFinding(page, finding) {
  await page.locator(".findings a").first().click();
  await shows(page, ".inspector .sentence", finding.sentence);
  await shows(page, ".inspector .call h3", finding.name);
  await shows(page, ".inspector .call", `rank ${finding.worst.rank}, main thread`);
  const lines = [finding.line, finding.origin.line].map(String);
  await becomes(() => texts(page, ".snippet [aria-current=true] .line-number"), lines);
  await shows(page, ".snippet [aria-current=true] code", `${finding.name}(`);

  const [view, time] = [await span(page, "view"), finding.worst_start_ns + finding.worst_ns / 2];
  assert.ok(view[0] <= finding.worst_start_ns && finding.worst_start_ns + finding.worst_ns <= view[1]);
  await press(page, "Messages");
  const colour = finding.name === "MPI_Recv" ? COLOURS.receive : COLOURS.collective;
  await painted(page, `rank ${finding.worst.rank}`, time, view, colour);
  // The outline of the selection.
  const outline = async () => {
    const { x, y } = await pointAt(page, `rank ${finding.worst.rank}`, time, view);
    return pixel(page, { x, y: y - 3 });
  };
  await becomes(outline, [26, 32, 41, 255]);
}
