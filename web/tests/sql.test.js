// The page for SQL.

import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as pause } from "node:timers/promises";
import { build, eventually, folder, hetscope, open, serve } from "./harness.js";
import { goTo, shows, table } from "./screen.js";

build("gcc", "layers.c", "layers");
hetscope("record", "-q", "-o", "t", "--function", "outer", "--", "./layers");
const { url, process: server } = await serve("t");

async function run(page, sql) {
  await page.getByLabel("SQL").fill(sql);
  await page.getByLabel("SQL").press("Control+Enter");
}

test("a query gives a table, in which text stays text", async (t) => {
  const page = await open(t, url);
  await goTo(page, "SQL");
  await shows(page, "aside", "self_ns");
  await page.getByRole("button", { name: "Run" }).click();
  await eventually(async () => assert.ok((await table(page, "result", "name", "calls")).includes("outer 14")));
  await run(page, "select '<b>a</b>' as a, 9007199254740993 as b");
  await eventually(async () => assert.deepEqual(await table(page, "result", "a", "b"), ["<b>a</b> 9007199254740993"]));
  await run(page, "select * from calls");
  await shows(page, "[role=status]", "The first 10,000 rows");
  await page.getByLabel("SQL").pressSequentially("/2");
  assert.ok((await page.getByLabel("SQL").inputValue()).includes("/2"));
});

test("a query reaches no file", async (t) => {
  const page = await open(t, url, { page: "sql" });
  await run(page, "vacuum into 'copy.db'");
  await shows(page, "[role=alert]", "can only be read");
  assert.ok(!existsSync(join(folder, "copy.db")));
});

test("cancelling stops the server's work", async (t) => {
  const ticks = () => readFileSync(`/proc/${server.pid}/stat`, "utf8").split(" ").slice(13, 15).join();
  const isIdle = async (before = ticks()) => before === (await pause(300), ticks());
  const page = await open(t, url, { page: "sql" });
  await run(page, "select count(*) from calls a, calls b, calls c");
  await eventually(async () => assert.ok(!(await isIdle())));
  await page.getByRole("button", { name: "Cancel" }).click();
  await shows(page, "[role=alert]", "cancelled");
  await eventually(async () => assert.ok(await isIdle()));
});
