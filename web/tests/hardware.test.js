// Thread traces and hardware counters, each a page of its own.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { PROGRAMS, becomes, folder, hetscope, open, startCommand } from "./harness.js";
import { shows } from "./screen.js";

const MARKUP = "<img src=x onerror=alert(1)></script>";
execFileSync(join(PROGRAMS, "stalls/capture.sh"), ["capture", "gfx1100", "1", "3"], { cwd: folder });

const current = (pane) => `.of-${pane} button[aria-current=true]`;

test("the hottest stall comes first, and leads to the load that it waits for", async (t) => {
  hetscope("sqtt", "capture", "--html", "stalls.html");
  const page = await open(t, pathToFileURL(join(folder, "stalls.html")).href);
  await shows(page, ".verdict", "waiting for memory");
  await shows(page, "tbody tr:first-child", "s_waitcnt vmcnt(1)");
  await shows(page, current("source"), MARKUP);
  await shows(page, ".of-instructions button:has(.limit)", "global_load_b32 v1");
  await page
    .locator("tbody tr:first-child")
    .getByRole("link", { name: /global_load/ })
    .click();
  await shows(page, current("source"), "/* awaited */");
  assert.equal(await page.locator("img").count(), 0);
});

test("a wave shows what it waits for, and zooms", async (t) => {
  const page = await open(t, (await startCommand("sqtt", "capture")).url);
  await shows(page, current("instructions"), "vmcnt(1)");
  const waves = page.locator(".waves");
  await becomes(async () => (await waves.locator("canvas").boundingBox()).width > 1000, true);
  await waves.click({ position: { x: 160, y: 52 } });
  await shows(page, ".tip", "Here mostly waiting for scalar memory");
  await shows(page, current("instructions"), "lgkmcnt(0)");
  await waves.press("w");
  await becomes(() => /cycles=3\d\d_10\d\d/.test(page.url()), true);
});

test("each kernel has its limit, its rates and its dot under the roof", async (t) => {
  const titles =
    "Kernel_Name,SQ_INSTS_VALU,FETCH_SIZE,WRITE_SIZE,TCC_HIT_sum,TCC_MISS_sum,Start_Timestamp,End_Timestamp";
  const rows = ["copy,163840,781250,390625,1,3,0,1000000", `${MARKUP},9000000,100,100,3,1,0,500000`];
  writeFileSync(join(folder, "pmc_perf.csv"), [titles, ...rows].join("\n"));
  const page = await open(t, (await startCommand("counters", "pmc_perf.csv", "--gpu", "MI210")).url);
  await shows(page, ".verdict", "It is bound by memory bandwidth (1200 GB/s, 73% of the peak)");
  await shows(page, "[aria-label='Cache hit rates']", "L225%");
  await shows(page, "[aria-label='Share of peak']", "vector ALUsnot collected");
  await page.locator(".roofline a[aria-current=false] circle").click();
  await shows(page, "h2.command", MARKUP);
  assert.equal(await page.locator("img").count(), 0);
});
