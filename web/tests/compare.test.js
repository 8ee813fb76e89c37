import assert from "node:assert/strict";
import { test } from "node:test";
import { becomes, eventually, open, recordShapes, serve } from "./harness.js";
import { COLOURS, followFinding, goTo, middle, painted, shows, span, table, texts } from "./screen.js";

const before = recordShapes("before", ["pipeline"]);
recordShapes("after", ["pipeline", "fixed"]);
const { url, ask, layout, calls } = await serve("before", "after");

test("two traces lie side by side, on one time scale", async (t) => {
  const page = await open(t, url, { arrows: "off" });
  await goTo(page, "Compare");
  // On a busy machine, starting MPI can take longer than the fix saves.
  const after = await ask("page/layout", { trace: 1 });
  await shows(page, "h1", after.duration_ns > layout.duration_ns ? "longer" : "shorter");
  await shows(page, ".side:first-child .findings", before.findings[0].sentence);
  await shows(page, ".side:last-child", "./shapes pipeline fixed");
  await eventually(async () => {
    const rows = await table(page, "function-changes", "Function", "Calls before", "Calls after");
    assert.ok(rows.includes("MPI_Recv 30 30"), rows.join());
  });

  const scales = () => texts(page, ".side .zoomed > .strip:first-child .label");
  const [whole] = await scales();
  assert.deepEqual(await scales(), [whole, whole]);
  await page.locator(".side:last-child .tracks").hover();
  await page.mouse.wheel(0, -300);
  await span(page, "view");
  const [zoomed] = await scales();
  assert.notEqual(zoomed, whole);
  assert.deepEqual(await scales(), [zoomed, zoomed]);
});

test("each side paints its own trace", async (t) => {
  const [first] = await calls(layout.units[3], "MPI_Recv");
  const view = [first.time, first.end];
  const page = await open(t, url, { page: "compare", arrows: "off", view: view.join("_") });
  await painted(page, "rank 3", middle(first), view, COLOURS.receive);
  await becomes(() => page.locator(".board[aria-busy=false]").count(), 2);
  const pictures = await page.locator(".tracks canvas").evaluateAll((all) => all.map((each) => each.toDataURL()));
  assert.ok(pictures[0] !== pictures[1]);
});

test("the header chooses a trace, and a finding leads to its own", async (t) => {
  const page = await open(t, url);
  await page.locator(".traces a", { hasText: "after" }).click();
  await shows(page, "h1", "./shapes pipeline fixed");
  await goTo(page, "Compare");
  await shows(page, ".side:first-child .findings", before.findings[0].sentence);
  await becomes(() => page.locator(".board[aria-busy=false]").count(), 2);
  await followFinding(page, before.findings[0]);
  await becomes(() => texts(page, ".traces [aria-current=true]"), ["before"]);
});
