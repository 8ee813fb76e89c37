// The state in the address, of which the theme is a part.

import assert from "node:assert/strict";
import { test } from "node:test";
import { becomes, open, recordShapes, serve } from "./harness.js";
import { COLOURS, callField, field, goTo, painted, press, selected, shows, span, texts } from "./screen.js";

const report = recordShapes("t", ["pipeline"]);
const { url, layout, calls } = await serve("t");
const sends = await calls(layout.units[1], "MPI_Send");
const view = [sends[2].time, sends[6].time];

test("a reload and Back bring the view back", async (t) => {
  const page = await open(t, url, { page: "timeline", view: view.join("_"), call: callField(sends[4]) });
  await selected(page, layout, sends[4]);
  await page.keyboard.press("ArrowLeft");
  const call = (await calls(layout.units[1], "MPI_Recv"))[4];
  await selected(page, layout, call);
  await page.getByRole("searchbox").fill("recv");
  await press(page, "Messages");
  await press(page, "Zoom out");
  const zoomed = await span(page, "view", view);
  const isBack = async () => {
    await selected(page, layout, call);
    assert.equal(await page.getByRole("searchbox").inputValue(), "recv");
    assert.deepEqual(await span(page, "view"), zoomed);
    await painted(page, "rank 1", sends[4].time - 50e6, zoomed, COLOURS.band);
  };
  await page.reload();
  await isBack();

  await goTo(page, "Functions");
  await press(page, "Calls");
  await becomes(() => field(page, "sort-functions"), "-Calls");
  await page.reload();
  await becomes(() => texts(page, "th[aria-sort=descending]"), ["Calls"]);
  await page.goBack();
  await isBack();
  await page.goForward();
  await becomes(() => texts(page, "th[aria-sort=descending]"), ["Calls"]);
});

test("Back keeps a change that was made just before a link was followed", async (t) => {
  const page = await open(t, url, { page: "functions" });
  await page.locator("th button", { hasText: "Calls" }).evaluate((button) => {
    button.click();
    document.querySelector("header nav a").click();
  });
  await shows(page, "header [aria-current=page]", "Overview");
  await page.goBack();
  await becomes(() => texts(page, "th[aria-sort=descending]"), ["Calls"]);
});

test("the theme follows the system until one is chosen", async (t) => {
  const fields = { page: "timeline", view: view.join("_"), arrows: "off" };
  const page = await open(t, url, fields, { colorScheme: "dark" });
  const looks = async (ink, band) => {
    await becomes(() => page.evaluate(() => getComputedStyle(document.body).color), ink);
    await painted(page, "rank 1", sends[4].time - 50e6, view, band);
  };
  const [isDark, isLight] = [
    () => looks("rgb(228, 232, 238)", [43, 51, 64]),
    () => looks("rgb(26, 32, 41)", COLOURS.band),
  ];
  await isDark();
  await page.emulateMedia({ colorScheme: "light" });
  await isLight();
  await press(page, "Use the dark theme");
  await isDark();
  await becomes(() => field(page, "theme"), "dark");
  await page.reload();
  await isDark();
});

const FIELDS = "trace view range call finding open fold frame order measure line theme sort-top sort-sites".split(" ");
const LARGEST = Number.MAX_SAFE_INTEGER;
const PAGES = {
  overview: ".loaded",
  timeline: ".board[aria-busy=false]",
  sites: ".loaded",
  flame: ".loaded",
  messages: ".loaded",
  source: ".loaded",
};

for (const value of ["__proto__", "0_1", "0_99_99_99", `0_0_0_${LARGEST}`, `${LARGEST - 1}_${LARGEST}`]) {
  test(`no page breaks when every field is "${value}"`, async (t) => {
    const page = await open(t, url, { page: value, ...Object.fromEntries(FIELDS.map((name) => [name, value])) });
    await shows(page, "h1", "./shapes pipeline");
    for (const [name, content] of Object.entries(PAGES)) {
      await page.locator(`header a[href^="#page=${name}&"]`).dispatchEvent("click");
      await page.locator(`main.on-${name} ${content}`).first().waitFor();
      assert.doesNotMatch(await page.locator("#app").textContent(), /NaN|undefined|Infinity/);
      assert.deepEqual(await texts(page, "[role=alert]"), []);
    }
  });
}

test("an address that cannot be decoded, or names a foreign file, leaves the page usable", async (t) => {
  const page = await open(t, url, { page: "source", file: "/no/such/file.c" }, { tolerated: /status of 404/ });
  await page.locator(".files a").first().click();
  await shows(page, ".file .listing", "/* pipeline */");
  await page.goto(`${url}#%E0%A4%A&&=&page=compare&find=%`);
  await shows(page, ".findings", report.findings[0].sentence);
});
