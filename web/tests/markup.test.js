import assert from "node:assert/strict";
import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { PROGRAMS, build, folder, hetscope, open, record, serve } from "./harness.js";
import { goTo, shows } from "./screen.js";

const [SOURCE, PROGRAM, TRACE] = ["<img src=file>.c", "<img src=program>", "<img src=trace>"];
const ARGUMENT = '"></script><img src=argument>';
copyFileSync(join(PROGRAMS, "markup.c"), join(folder, SOURCE));
build("cc", join(folder, SOURCE), PROGRAM);
record(TRACE, "pthread", `./${PROGRAM}`, ARGUMENT);

async function staysText(page) {
  const isText = async (selector, text) => {
    await shows(page, selector, text);
    assert.equal(await page.locator("img").count(), 0);
  };
  await isText("h1", ARGUMENT);
  await isText(".traces", TRACE);
  await goTo(page, "Sites");
  await isText("table", SOURCE);
  await goTo(page, "Flame graph");
  await isText(".flame", "<img src=function>");
  await page.locator(".flame button", { hasText: "<img src=function>" }).first().dispatchEvent("pointermove");
  await isText("[role=tooltip]", "<img src=function>");
  await goTo(page, "Source");
  await isText(".file .listing", "</script><!--<script><img src=line>");
  await goTo(page, "Timeline");
  await isText(".label.heading", PROGRAM);
  await isText(".label.track", "<img src=name>");
  await page.getByRole("searchbox").fill("<img src=function>");
  await page.getByRole("searchbox").press("Enter");
  await isText(".inspector .snippet", "<img src=line>");
}

test("markup in a trace stays text", async (t) => {
  await staysText(await open(t, (await serve(TRACE)).url));
});

test("markup in a single file stays text", async (t) => {
  hetscope("view", TRACE, "--html", "t.html");
  await staysText(await open(t, pathToFileURL(join(folder, "t.html")).href));
});
