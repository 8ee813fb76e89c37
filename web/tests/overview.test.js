import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { becomes, eventually, open, recordShapes, serve, start } from "./harness.js";
import { followFinding, goTo, shows, table, texts } from "./screen.js";

const report = recordShapes("t", ["pipeline"]);

test("the first page fills in, on a trace that was never opened before", async (t) => {
  const page = await open(t, (await start("t")).url);
  await shows(page, "h1", "mpirun.openmpi -n 4 ./shapes pipeline");
  await shows(page, ".facts", "4 ranks");
  await shows(page, ".facts", "exit status 0");
  await shows(page, ".verdict", report.verdict);
  const sentences = report.findings.map((finding) => finding.sentence);
  await becomes(() => texts(page, ".findings .sentence"), sentences);

  const { parallel, load_balance, communication } = report.efficiency;
  const figures = await texts(page, ".efficiencies .figure");
  [parallel, load_balance, communication].forEach((part, at) => {
    assert.ok(Math.abs(parseFloat(figures[at]) - 100 * part) <= 0.5, `${figures[at]} for ${part}`);
  });
  await becomes(
    async () => (await table(page, "top", "Function", "Calls")).sort(),
    report.functions.map(({ name, calls }) => `${name} ${calls}`).sort(),
  );
  await becomes(() => page.title(), "Overview · t · hetscope");
});

test("a finding leads to its worst call, and on to the source", async (t) => {
  const [page, [finding]] = [await open(t, (await serve("t")).url), report.findings];
  await followFinding(page, finding);
  await page.locator(".snippet h3 a").first().click();
  await becomes(() => texts(page, ".file [aria-current=true] .line-number"), [String(finding.line)]);
  await shows(page, ".file [aria-current=true] .called", finding.name);
});

test("the keyboard alone follows a finding", async (t) => {
  const page = await open(t, (await serve("t")).url);
  await shows(page, ".findings", report.findings[0].sentence);
  await eventually(async () => {
    await page.keyboard.press("Tab");
    assert.equal(await page.locator(".findings li:first-child a:focus").count(), 1);
  });
  await page.keyboard.press("Enter");
  await shows(page, ".inspector .call h3", report.findings[0].name);
});

test("a longest wait leads to its call", async (t) => {
  const [page, [wait]] = [await open(t, (await serve("t")).url), report.waits];
  await page.getByTitle("Show it on the timeline").first().click();
  await shows(page, ".inspector .call h3", wait.name);
  await shows(page, ".inspector .call", `rank ${wait.rank}, main thread`);
});

test("the page says when its server is gone", async (t) => {
  const server = await serve("t");
  const page = await open(t, server.url, {}, { tolerated: /Failed to load resource/ });
  await shows(page, ".findings", report.findings[0].sentence);
  await shows(page, "table[aria-label=top]", "MPI_Recv");
  server.process.ref();
  server.process.kill("SIGKILL");
  await once(server.process, "exit");
  await goTo(page, "Flame graph");
  await shows(page, "[role=alert]", "The server does not answer");
});
