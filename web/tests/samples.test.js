// CPU samples and power, of a program that makes no traced call.

import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { becomes, build, eventually, folder, hetscope, open, serve } from "./harness.js";
import { goTo, pixel, press, shows, table, texts } from "./screen.js";

const SOURCE = `#include <time.h>
static volatile double sum;
__attribute__((noinline)) void relax(void) {
    for (int i = 0; i < 1000000; i++) sum += i; /* hot */
}
int main(void) {
    while (clock() < CLOCKS_PER_SEC / 2) relax();
}
`;
writeFileSync(join(folder, "relax.c"), SOURCE);
build("cc", join(folder, "relax.c"), "relax");
const chip = join(folder, "sys/class/hwmon/hwmon0");
mkdirSync(chip, { recursive: true });
writeFileSync(join(chip, "name"), "board\n");
writeFileSync(join(chip, "power1_input"), "40000000\n");
hetscope("record", "-q", "-o", "t", "--sample", "1000", "--power", "--sysfs", "sys", "--", "./relax");
hetscope("view", "t", "--html", "one.html");
const report = JSON.parse(hetscope("report", "--json", "t"));
const { url } = await serve("t");

const first = async (...args) => (await table(...args))[0];

for (const [kind, address] of [
  ["served", url],
  ["in one file", pathToFileURL(join(folder, "one.html")).href],
]) {
  test(`${kind}, the hottest function leads to its line and its frame`, async (t) => {
    const page = await open(t, address);
    await becomes(() => first(page, "cpu", "Function", "Most at"), "relax relax.c:4");
    assert.deepEqual(await texts(page, "header nav a"), [
      "Overview",
      "Timeline",
      "CPU",
      "Flame graph",
      "Power",
      "Source",
      ...(kind === "served" ? ["SQL"] : []),
    ]);
    await page.getByRole("link", { name: "relax.c:4" }).click();
    await shows(page, ".file [aria-current=true]", "/* hot */");
    assert.match((await texts(page, ".file [aria-current=true] .cost"))[0], /^\d+ ms$/);

    await goTo(page, "CPU");
    await press(page, "Hot lines");
    await becomes(() => first(page, "lines", "Line"), "relax.c:4");
    await press(page, "Threads");
    // A sample may also fall on the thread that opens the trace's files.
    await becomes(() => first(page, "threads", "Who", "Name"), `thread ${report.cpu.threads[0].thread} relax`);
    await press(page, "Functions");
    await page.getByRole("link", { name: "relax", exact: true }).click();
    await becomes(async () => (await texts(page, ".flame button:not(.dim)")).includes("relax"), true);
    await shows(page, ".flame .dim", "__libc_start_main");
  });

  test(`${kind}, the timeline has the thread's functions and the sensor's watts`, async (t) => {
    const page = await open(t, address, { page: "timeline" });
    for (const [row, tip] of [
      ["samples", /^relax.*relax\.c:\d.*in main/],
      ["counter", /^board power1?40 W$/],
    ]) {
      await eventually(async () => {
        const box = await page.locator(`.board[aria-busy=false] .label.${row}`).boundingBox();
        const point = { x: 600 + Math.round(200 * Math.random()), y: Math.round(box.y + box.height) - 5 };
        await page.mouse.move(point.x, point.y);
        assert.match((await texts(page, ".tip"))[0], tip);
        assert.notEqual((await pixel(page, point))[3], 0);
      });
    }
    await goTo(page, "Power");
    await becomes(() => table(page, "energy", "Mean"), ["40 W"]);
    await shows(page, "h2", `Energy, ${Number(report.energy[0].joules.toPrecision(3))} J at 40 W`);
  });
}
