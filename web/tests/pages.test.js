// The tables, the flame graph, the matrix and the source, for the whole run and for a dragged range.

import assert from "node:assert/strict";
import { test } from "node:test";
import { becomes, open, recordShapes, serve } from "./harness.js";
import { field, goTo, lacks, pixel, pointAt, press, shows, span, table, texts } from "./screen.js";

const report = recordShapes("t", ["pipeline"]);
const { url, ask, layout, calls } = await serve("t");

const sorted = async (...args) => (await table(...args)).sort();
const functionsOf = ({ functions }) => functions.map(({ name, calls }) => `${name} ${calls}`).sort();
const frame = (page, name) => page.locator(`.flame button[aria-label^="${name},"]`).first();

test("a heading sorts its table, both ways", async (t) => {
  const page = await open(t, url, { page: "functions" });
  const names = report.functions.map(({ name }) => name).sort((a, b) => a.localeCompare(b, "en"));
  const counts = report.functions.map(({ calls }) => calls).sort((a, b) => a - b);
  for (const [title, order, rows] of [
    ["Function", "ascending", names],
    ["Function", "descending", names.toReversed()],
    ["Calls", "descending", counts.toReversed()],
    ["Calls", "ascending", counts],
  ]) {
    await press(page, title);
    await becomes(() => table(page, "functions", title), rows.map(String));
    assert.deepEqual(await texts(page, `th[aria-sort=${order}]`), [title]);
  }
});

test("a search filters the sites, and a site leads to its line", async (t) => {
  const page = await open(t, url, { page: "sites" });
  const { line } = report.sites.find(({ name }) => name === "MPI_Recv");
  await page.getByRole("searchbox").fill("recv");
  await becomes(() => table(page, "sites", "Function", "Site", "Calls"), [`MPI_Recv shapes.c:${line} 30`]);
  await page.getByRole("link", { name: `shapes.c:${line}` }).click();
  await shows(page, ".file [aria-current=true]", "/* pipeline */30 × MPI_Recv");
});

test("a click widens a frame of the flame graph, and one on the root goes back", async (t) => {
  const page = await open(t, url, { page: "flame" });
  const share = (name) => frame(page, name).evaluate((box) => parseFloat(box.style.width));
  const before = await share("MPI_Recv");
  assert.ok(before < 100);
  await frame(page, "MPI_Recv").click();
  await becomes(() => share("MPI_Recv"), 100);
  await lacks(page, ".flame [aria-label^=MPI_Init]");
  await page.locator(".flame button").first().click();
  await becomes(() => share("MPI_Recv"), before);

  const isAbove = async (a, b) => (await frame(page, a).boundingBox()).y < (await frame(page, b).boundingBox()).y;
  assert.ok(await isAbove("main", "MPI_Recv"));
  await press(page, "Callees first");
  await becomes(() => isAbove("MPI_Recv", "main"), true);
});

test("the matrix has each sender's row and each receiver's column", async (t) => {
  const page = await open(t, url, { page: "messages" });
  const pairs = ["0 1 10 40 B", "1 2 10 40 B", "2 3 10 40 B"];
  await becomes(() => sorted(page, "pairs", "From", "To", "Messages", "Bytes"), pairs);
  const box = await page.locator(".matrix canvas").boundingBox();
  // Cells are 70 pixels across, after a margin of 52. Their text is in the middle.
  const cell = (from, to) => ({ x: box.x + 60 + 70 * to, y: box.y + 60 + 70 * from });
  await becomes(() => pixel(page, cell(1, 2)), [96, 22, 48, 255]);
  await becomes(() => pixel(page, cell(2, 1)), [244, 246, 249, 255]);
  await page.mouse.move(cell(1, 2).x, cell(1, 2).y);
  await becomes(() => texts(page, "[role=tooltip] div"), ["rank 1 → rank 2", "10 messages, 40 B"]);
});

test("a dragged range restricts every other page, until it is cleared", async (t) => {
  const sends = await calls(layout.units[1], "MPI_Send");
  const view = [sends[0].time, sends[9].time];
  const page = await open(t, url, { page: "timeline", view: view.join("_") });
  // Around three of rank 1's turns.
  const wanted = [sends[2].end + 50e6, sends[5].end + 50e6];
  const [a, b] = [await pointAt(page, "rank 1", wanted[0], view), await pointAt(page, "rank 2", wanted[1], view)];
  await page.mouse.move(a.x, a.y);
  await page.mouse.down();
  await page.mouse.move(b.x, b.y, { steps: 3 });
  await page.mouse.up();
  const [from, to] = await span(page, "range");
  [from, to].forEach((time, at) => assert.ok(Math.abs(time - wanted[at]) < (view[1] - view[0]) / 1000));
  assert.equal(await field(page, "call"), null);

  const part = await ask("report", { from, to });
  const { calls: count } = part.functions.find(({ name }) => name === "MPI_Recv");
  assert.ok(count < 30 && !part.functions.some(({ name }) => name === "MPI_Init"));

  await goTo(page, "Functions");
  await becomes(() => sorted(page, "functions", "Function", "Calls"), functionsOf(part));
  await goTo(page, "Sites");
  await becomes(() => sorted(page, "sites", "Function", "Calls"), functionsOf({ functions: part.sites }));
  await goTo(page, "Flame graph");
  await frame(page, "MPI_Recv").waitFor();
  assert.equal(await frame(page, "MPI_Init").count(), 0);
  await goTo(page, "Messages");
  const pairs = part.messages.map(({ from, to, count }) => `${from} ${to} ${count}`).sort();
  assert.ok(!pairs.includes("1 2 10"));
  await becomes(() => sorted(page, "pairs", "From", "To", "Messages"), pairs);
  await goTo(page, "Source");
  await shows(page, ".file .line", `/* pipeline */${count} × MPI_Recv`);
  await goTo(page, "Overview");
  await becomes(() => sorted(page, "top", "Function", "Calls"), functionsOf(part));
  await shows(page, ".facts", `${part.calls} calls`);

  await press(page, "Clear the range");
  await becomes(() => sorted(page, "top", "Function", "Calls"), functionsOf(report));
  await shows(page, ".facts", `${report.calls} calls`);
});
