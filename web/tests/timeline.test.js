import assert from "node:assert/strict";
import { test } from "node:test";
import { becomes, eventually, open, recordShapes, serve } from "./harness.js";
import { COLOURS, callField, field, lacks, middle, painted, pixel, pointAt, press } from "./screen.js";
import { selected, shows, span, texts } from "./screen.js";

recordShapes("t", ["pipeline"]);
const { url, layout, calls } = await serve("t");
const [sends, receives] = [await calls(layout.units[1], "MPI_Send"), await calls(layout.units[2], "MPI_Recv")];
// However slowly MPI starts, this view has ten turns, and rank 1 works for at least 100 ms in each.
const view = [sends[0].time - 100e6, sends[9].time];
const longest = receives.slice(1, -1).reduce((a, b) => (b.total_ns > a.total_ns ? b : a));

async function timeline(t, fields, options) {
  const page = await open(t, url, { page: "timeline", view: view.join("_"), arrows: "off", ...fields }, options);
  await page.locator(".board[aria-busy=false]").waitFor();
  return page;
}

const length = ([from, to]) => to - from;

async function momentAt(page, x, shown) {
  const box = await page.locator(".tracks canvas").boundingBox();
  return shown[0] + (length(shown) * (x - box.x)) / box.width;
}

function assertClose(actual, expected, tolerance) {
  assert.ok(Math.abs(actual - expected) <= tolerance, `${actual} is not ${expected}`);
}

for (const deviceScaleFactor of [1, 2]) {
  test(`calls and own code are painted, at ${deviceScaleFactor} device pixels to one`, async (t) => {
    const page = await timeline(t, {}, { deviceScaleFactor });
    await becomes(() => texts(page, ".label.track"), ["rank 0", "rank 1", "rank 2", "rank 3"]);
    await painted(page, "rank 2", middle(longest), view, COLOURS.receive);
    await painted(page, "rank 1", sends[4].time - 50e6, view, COLOURS.band);
  });
}

test("messages and the critical path can be turned on and off", async (t) => {
  const page = await timeline(t, { path: "off" });
  await painted(page, "rank 2", middle(longest), view, COLOURS.receive);
  const picture = () => page.locator(".tracks canvas").evaluate((canvas) => canvas.toDataURL());
  const plain = await picture();
  for (const name of ["Messages", "Critical path"]) {
    await press(page, name);
    await becomes(async () => (await picture()) === plain, false);
    await press(page, name);
    await becomes(async () => (await picture()) === plain, true);
  }
});

const ZOOMS = {
  "the wheel": [(page) => page.mouse.wheel(0, -200), (page) => page.mouse.wheel(0, 200)],
  "W and S": [(page) => page.keyboard.press("w"), (page) => page.keyboard.press("s")],
};
for (const [name, [zoomIn, zoomOut]] of Object.entries(ZOOMS)) {
  test(`with ${name}, the moment under the pointer stays`, async (t) => {
    const page = await timeline(t);
    const { x, y } = await pointAt(page, "rank 2", middle(longest), view);
    const moment = await momentAt(page, x, view);
    await page.mouse.move(x, y);
    let shown = view;
    for (const zoom of [zoomIn, zoomIn, zoomOut]) {
      const before = shown;
      await zoom(page);
      shown = await span(page, "view", before);
      assert.equal(length(shown) < length(before), zoom === zoomIn);
      assertClose(await momentAt(page, x, shown), moment, length(shown) / 1000);
      await painted(page, "rank 2", moment, shown, COLOURS.receive);
    }
  });
}

test("A, D, and the wheel or a drag with Shift move without zooming", async (t) => {
  let shown = [sends[4].time, sends[5].time];
  const page = await timeline(t, { view: shown.join("_") });
  const { x, y } = await pointAt(page, "rank 2", (shown[0] + shown[1]) / 2, shown);
  const moves = async (direction, action) => {
    const before = shown;
    await action();
    shown = await span(page, "view", before);
    assert.equal(Math.sign(shown[0] - before[0]), direction);
    assertClose(length(shown), length(before), 2);
  };
  await page.mouse.move(x, y);
  await moves(1, () => page.keyboard.press("d"));
  await moves(-1, () => page.keyboard.press("a"));
  await page.keyboard.down("Shift");
  await moves(1, () => page.mouse.wheel(0, 100));
  const moment = await momentAt(page, x, shown);
  await page.mouse.down();
  await moves(-1, () => page.mouse.move(x + 200, y));
  await page.mouse.up();
  await page.keyboard.up("Shift");
  assertClose(await momentAt(page, x + 200, shown), moment, length(shown) / 1000);
  await page.keyboard.press("0");
  await becomes(() => field(page, "view"), null);
  assert.equal(await field(page, "range"), null);
});

test("zooming stops at the whole run, and at 100 ns", async (t) => {
  const page = await timeline(t, { view: `1_${layout.duration_ns}` });
  await press(page, "Zoom out");
  await becomes(() => field(page, "view"), `0_${layout.duration_ns}`);
  const close = await timeline(t, { view: `${longest.end}_${longest.end + 150}` });
  await press(close, "Zoom in");
  await shows(close, ".strip .label", "100 ns across");
});

test("a search steps through its matches, goes round at the ends, and dims the rest", async (t) => {
  const all = [];
  for (const track of layout.units) all.push(...(await calls(track, "MPI_Send")));
  all.sort((a, b) => a.time - b.time);
  assert.equal(all.length, 30);

  const page = await timeline(t);
  await page.keyboard.press("/");
  await page.keyboard.type("mpi_send");
  await eventually(async () => {
    const [, , blue] = await pixel(page, await pointAt(page, "rank 2", middle(longest), view));
    assert.ok(blue > 150, "a call that does not match is not dimmed");
  });
  await press(page, "Whole run");
  await page.getByRole("searchbox").focus();
  const steps = [
    [() => page.keyboard.press("Enter"), 0],
    [() => page.keyboard.press("Enter"), 1],
    [() => page.keyboard.press("Shift+Enter"), 0],
    [() => press(page, "Previous match"), 29],
    [() => press(page, "Next match"), 0],
  ];
  for (const [action, match] of steps) {
    await action();
    await selected(page, layout, all[match]);
    await eventually(async () => {
      const [from, to] = (await field(page, "view"))?.split("_").map(Number) ?? [0, Infinity];
      assert.ok(from <= all[match].time && all[match].time <= to, "the match is off the screen");
    });
  }
  await page.getByRole("searchbox").fill("no such call");
  await page.getByRole("searchbox").press("Enter");
  await shows(page, "[role=status]", "No call matches.");
});

test("a click selects a call and shows its details", async (t) => {
  const page = await timeline(t);
  const { x, y } = await pointAt(page, "rank 2", middle(longest), view);
  await page.mouse.move(x, y);
  await shows(page, "[role=tooltip]", "MPI_Recv");
  await page.mouse.click(x, y);
  await selected(page, layout, longest);
  await shows(page, ".call dl div", "rank 1");
  await shows(page, ".inspector .stack", "main");
  await shows(page, ".snippet [aria-current=true]", "/* pipeline */");

  const idle = await pointAt(page, "rank 1", sends[4].time - 50e6, view);
  await page.mouse.click(idle.x, idle.y);
  await lacks(page, ".inspector");
});

test("keys select, zoom to the call, make it the range, and clear both", async (t) => {
  const own = await calls(layout.units[2]);
  const at = own.findIndex((call) => call.time === longest.time);
  const page = await timeline(t, { call: callField(longest) });
  await selected(page, layout, longest);
  for (const [key, call] of [
    ["ArrowRight", own[at + 1]],
    ["ArrowLeft", longest],
  ]) {
    await page.keyboard.press(key);
    await selected(page, layout, call);
  }
  await page.keyboard.press("f");
  await eventually(async () => assertClose(length(await span(page, "view")), 1.5 * (longest.end - longest.time), 2));
  await page.keyboard.press("r");
  await becomes(() => field(page, "range"), `${longest.time}_${longest.end}`);
  await page.keyboard.press("Escape");
  await lacks(page, ".inspector");
  assert.equal(await page.locator(".range-chip").count(), 1);
  await page.keyboard.press("Escape");
  await lacks(page, ".range-chip");
});

test("up and down go from rank to rank", async (t) => {
  const page = await timeline(t, { call: callField(receives[4]) });
  await selected(page, layout, receives[4]);
  await page.keyboard.press("ArrowDown");
  await shows(page, ".inspector .call", "rank 3, main thread");
  await page.keyboard.press("ArrowUp");
  await shows(page, ".inspector .call", "rank 2, main thread");
});

test("what MPI calls lies below its own calls, and its threads are hidden at first", async (t) => {
  recordShapes("nested", ["none"], { ranks: 2, modules: "mpi,pthread,posixio" });
  const { url, layout, calls } = await serve("nested");
  const [init] = await calls(layout.units[0], "MPI_Init").then((all) => all.filter((call) => call.depth === 0));
  const page = await open(t, url, { page: "timeline", call: callField(init) });
  await selected(page, layout, init);
  await page.keyboard.press("ArrowDown");
  await eventually(async () => assert.ok((await field(page, "call")).startsWith(`0_${init.track}_1_`)));
  await becomes(() => texts(page, ".label.track"), ["rank 0", "rank 1"]);
  await press(page, "Helper threads");
  await shows(page, ".label.track.inner", "thread ");
});
