// The static analysis of kernels: alone, in one file, and from a trace.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { PROGRAMS, becomes, folder, hetscope, open, serve } from "./harness.js";
import { shows } from "./screen.js";

const MARKUP = "<img src=x onerror=alert(1)></script>";
const source = readFileSync(join(PROGRAMS, "kernels.cl"), "utf8");
writeFileSync(join(folder, "kernels.cl"), `#define VALUES 150\n${source.replace("/* inner */", `/* ${MARKUP} */`)}`);
hetscope("kernel", "kernels.cl", "-t", "gfx942", "--html", "kernels.html");
const file = pathToFileURL(join(folder, "kernels.html")).href;

const current = (page, pane) => page.locator(`.of-${pane} button[aria-current=true]`).textContent();

test("advice leads to its source line, instruction and block", async (t) => {
  const page = await open(t, file);
  await page.getByRole("link", { name: "spilling" }).click();
  await shows(page, ".verdict", "4 of 8 waves on each SIMD, limited by VGPRs; 32 fewer VGPRs give 5 waves");
  await shows(page, ".curve", "Waves by VGPRs: 128 limits");
  await page.getByRole("link", { name: /goes to scratch memory/ }).click();
  await becomes(() => page.locator(".block[aria-current=true] rect").getAttribute("class"), "depth-1");
  assert.ok((await page.locator(".of-instructions button").count()) < 100);
  assert.ok(await page.locator(".of-instructions button[aria-current=true]").isVisible());
});

test("a source line leads to its instructions, and stays text", async (t) => {
  const page = await open(t, file, { kernel: 6 });
  await page.locator(".of-source button", { hasText: MARKUP }).click();
  await becomes(async () => (await current(page, "source")).includes(MARKUP), true);
  await shows(page, ".of-instructions .akin:has(.is-lds)", "ds_read");
  assert.equal(await page.locator(".edge.back").count(), 2);
  assert.equal(await page.locator("img").count(), 0);
});

test("a kernel in a trace links to its analysis", async (t) => {
  const kernel = { ph: "X", pid: 0, tid: 7, cat: "kernel", ts: 10, dur: 500, args: { device: 0, stream: 7 } };
  const traceEvents = ["tiled.kd", "elsewhere"].map((name, index) => ({ ...kernel, name, ts: 1000 * index }));
  writeFileSync(join(folder, "gpu.json"), JSON.stringify({ schemaVersion: 1, traceEvents }));
  const { url } = await serve("gpu.json", "--code", "kernels.cl");
  const page = await open(t, url, { page: "devices" });
  await becomes(() => page.getByTitle("Show its static analysis").count(), 1);
  await page.getByTitle("Show its static analysis").click();
  await shows(page, "h2.command", "tiled gfx942");
  await shows(page, ".verdict", "limited by LDS");
});
