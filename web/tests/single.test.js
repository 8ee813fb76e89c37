// The file that `--html` writes. The harness fails a test in which it asks for anything but itself.

import { rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { becomes, folder, hetscope, open, recordShapes } from "./harness.js";
import { COLOURS, followFinding, goTo, lacks, painted, pointAt, shows, span, table } from "./screen.js";

const report = recordShapes("t", ["pipeline"]);
recordShapes("fixed", ["pipeline", "fixed"]);
hetscope("view", "t", "--html", "one.html");
hetscope("view", "t", "fixed", "--html", "two.html");
rmSync(join(folder, "t"), { recursive: true });

const openFile = (t, name, fields) => open(t, pathToFileURL(join(folder, name)).href, fields, { offline: true });

test("a finding leads to its worst call and its source", async (t) => {
  const page = await openFile(t, "one.html");
  await shows(page, ".sheet", "This file's timeline holds every call.");
  await followFinding(page, report.findings[0]);
});

test("the timeline zooms, selects and searches", async (t) => {
  const wait = report.waits.find(({ name }) => name === "MPI_Recv");
  const [row, time] = [`rank ${wait.rank}`, wait.worst_start_ns + wait.worst_ns / 2];
  const view = [wait.worst_start_ns, wait.worst_start_ns + wait.worst_ns].map(Math.round);
  const page = await openFile(t, "one.html", { page: "timeline", arrows: "off", view: view.join("_") });
  const { x, y } = await pointAt(page, row, time, view);
  await page.mouse.move(x, y);
  await page.mouse.wheel(0, 300);
  await painted(page, row, time, await span(page, "view", view), COLOURS.receive);
  await page.mouse.click(x, y);
  await shows(page, ".inspector .call", `${row}, main thread`);
  await shows(page, ".snippet [aria-current=true]", "/* pipeline */");
  await page.keyboard.press("Escape");
  await lacks(page, ".inspector");

  await page.getByRole("searchbox").fill("finalize");
  await page.getByRole("searchbox").press("Enter");
  await shows(page, ".inspector .call h3", "MPI_Finalize");
});

test("the other pages are there too", async (t) => {
  const page = await openFile(t, "two.html");
  await goTo(page, "Sites");
  await shows(page, "table", "MPI_Recvshapes.c:");
  await goTo(page, "Flame graph");
  await shows(page, ".flame", "MPI_Recv");
  await goTo(page, "Messages");
  await becomes(() => table(page, "pairs", "Messages"), ["10", "10", "10"]);
  await goTo(page, "Source");
  await shows(page, ".file .line", "/* pipeline */30 × MPI_Recv");
  await goTo(page, "Compare");
  await shows(page, ".side:last-child", "./shapes pipeline fixed");
  await shows(page, "table[aria-label=function-changes]", "MPI_Recv");
});
