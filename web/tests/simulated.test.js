// A simulated run on the page of kernels.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { PROGRAMS, becomes, folder, hetscope, open } from "./harness.js";
import { shows } from "./screen.js";

function simulate(source, kernel, ...flags) {
  const out = "{ name = 'out', type = 'int', count = 8192 }, { name = 'n', type = 'int', value = 1 }";
  writeFileSync(join(folder, "launch.toml"), `kernel = '${kernel}'\ngrid = 256\ngroup = 128\narg = [${out}]`);
  const page = join(folder, `${kernel}.html`);
  const run = () => hetscope("sim", join(PROGRAMS, source), "--launch", "launch.toml", "--html", page, ...flags);
  if (flags.length > 0) assert.throws(run);
  else run();
  return pathToFileURL(page).href;
}

const margin = (page) => page.locator(".of-source button[aria-current=true] .pressure").textContent();

test("advice leads to its line, whose margin has the chosen count", async (t) => {
  const page = await open(t, simulate("simulated.cl", "costs"));
  await shows(page, ".simulated .verdict", "4 waves ran");
  await page.getByRole("link", { name: /248 bank conflicts/ }).click();
  await shows(page, ".of-instructions button[aria-current=true]", "ds_write_b32");
  await page.getByRole("group").getByRole("button", { name: "Bank conflicts" }).click();
  await becomes(() => margin(page), "248");
  await page.getByRole("link", { name: /cache lines/ }).click();
  await page.getByRole("group").getByRole("button", { name: "Transactions" }).click();
  await becomes(() => margin(page), "256 16.0×");
});

test("an error is shown at its line", async (t) => {
  const page = await open(t, simulate("faulty.cl", "underrun", "--check"));
  await shows(page, ".is-error", "reads 4 bytes at offset -4 of the buffer `out`");
  await shows(page, ".of-source button[aria-current=true]", "/* underrun */");
});
