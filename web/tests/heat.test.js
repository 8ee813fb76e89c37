import assert from "node:assert/strict";
import { test } from "node:test";
import { becomes, build, open, record, recordShapes, serve } from "./harness.js";
import { lacks, pixel, press, shows, texts } from "./screen.js";

/** The middle of one of the heat map's rows. */
async function rowAt(page, row, rows) {
  await page.locator(".board[aria-busy=false]").waitFor();
  const box = await page.locator(".heat canvas").boundingBox();
  return { x: box.x + box.width / 2, y: box.y + (box.height * (row + 0.5)) / rows };
}

test("many threads fold into a heat map of their time in calls", async (t) => {
  build("cc", "crowd.c", "crowd");
  record("crowd.trace", "pthread", "./crowd");
  const { url, layout, calls } = await serve("crowd.trace");
  assert.equal(layout.units.length, 24);
  const [arrival] = await calls(layout.units[0], "pthread_barrier_wait");
  const page = await open(t, url, { page: "timeline", view: `${arrival.time - 100e6}_${arrival.time}` });
  await becomes(() => page.locator(".label.track").count(), 4);
  await becomes(async () => pixel(page, await rowAt(page, 0, 24)), [244, 246, 249, 255]);
  await becomes(async () => pixel(page, await rowAt(page, 20, 24)), [96, 22, 48, 255]);

  const [{ x, y }, { name }] = [await rowAt(page, 20, 24), layout.tracks[layout.units[20]]];
  await page.mouse.move(x, y);
  await shows(page, "[role=tooltip]", `${name}100% in traced calls`);
  await page.mouse.click(x, y);
  await shows(page, ".label.track", name);

  await press(page, "Fold");
  await lacks(page, ".heat");
  await becomes(() => page.locator(".label.track").count(), 24);
});

test("a click on the heat map opens a rank, and another closes it", async (t) => {
  recordShapes("ranks", ["none"], { ranks: 17 });
  const page = await open(t, (await serve("ranks")).url, { page: "timeline" });
  const first = ["rank 0", "rank 1", "rank 2", "rank 3"];
  await becomes(() => texts(page, ".label.track"), first);
  const { x, y } = await rowAt(page, 12, 17);
  await page.mouse.click(x, y);
  await becomes(() => texts(page, ".label.track"), [...first, "rank 12"]);
  await page.mouse.click(x, y);
  await becomes(() => texts(page, ".label.track"), first);
});
