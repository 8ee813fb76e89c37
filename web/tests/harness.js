// Records programs of tests/programs in a temporary folder, serves the traces and opens them in Chromium.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";
import { setTimeout as pause } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const HETSCOPE = resolve(process.env.HETSCOPE ?? join(ROOT, "target/debug/hetscope"));
export const PROGRAMS = join(ROOT, "tests/programs");
/** Only a test that fails waits so long. */
const PATIENCE_MS = 60_000;
const FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

export const folder = mkdtempSync(join(tmpdir(), "hetscope-web-"));
const env = {
  PATH: process.env.PATH,
  HOME: folder,
  // Open MPI's launchers race for one session folder if they share a temporary one.
  TMPDIR: folder,
  OMPI_ALLOW_RUN_AS_ROOT: "1",
  OMPI_ALLOW_RUN_AS_ROOT_CONFIRM: "1",
  OMPI_MCA_rmaps_base_oversubscribe: "1",
  OMPI_MCA_hwloc_base_binding_policy: "none",
  OMPI_MCA_pml: "ob1",
  OMPI_MCA_btl: "self,vader",
};

const servers = [];
let browser;

// Also when the making of a trace fails, before any test.
process.on("exit", () => {
  servers.forEach((server) => server.kill("SIGKILL"));
  rmSync(folder, { recursive: true, force: true, maxRetries: 10 });
});
after(() => browser?.close());

const run = (program, args) => execFileSync(program, args, { cwd: folder, env, encoding: "utf8", stdio: "pipe" });
export const hetscope = (...args) => run(HETSCOPE, args);

export function build(compiler, source, program, ...libraries) {
  const flags = ["-g", "-O1", "-fno-optimize-sibling-calls", "-pthread", `-I${PROGRAMS}`];
  run(compiler, [...flags, "-o", program, resolve(PROGRAMS, source), ...libraries]);
}

/** Gives the trace's report. It takes no samples, whose number would change the page from run to run. */
export function record(trace, modules, ...command) {
  hetscope("record", "-q", "-o", trace, "-t", modules, "--sample", "off", "--", ...command);
  return JSON.parse(hetscope("report", "--json", trace));
}

export function recordShapes(trace, args, { ranks = 4, modules = "mpi" } = {}) {
  if (!existsSync(join(folder, "shapes"))) build("mpicc.openmpi", "shapes.c", "shapes");
  return record(trace, modules, "mpirun.openmpi", "-n", String(ranks), "./shapes", ...args);
}

/** Tries until `check` throws no more, and gives its result. */
export async function eventually(check) {
  for (const end = Date.now() + PATIENCE_MS; ; await pause(20)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > end) throw error;
    }
  }
}

export const becomes = (read, expected) => eventually(async () => assert.deepEqual(await read(), expected));

/** Does not wait for the traces to be read. */
export const start = (...traces) => startCommand("view", ...traces);

export async function startCommand(...command) {
  const args = [...command, "--port", "0", "--no-open"];
  const server = spawn(HETSCOPE, args, { cwd: folder, env, stdio: ["ignore", "pipe", "inherit"] });
  servers.push(server);
  const lines = createInterface(server.stdout);
  const [url] = await Promise.race([once(lines, "line"), once(lines, "close")]);
  assert.ok(url, "the server printed no address");
  [server, server.stdout].forEach((handle) => handle.unref());
  const { origin, searchParams } = new URL(url);
  const headers = { Authorization: `Bearer ${searchParams.get("token")}` };
  const ask = (route, question = {}) =>
    eventually(async () => {
      const response = await fetch(`${origin}/api/${route}?${new URLSearchParams(question)}`, { headers });
      const body = await response.text();
      assert.equal(response.status, 200, body);
      return JSON.parse(body);
    });
  return { url, ask, process: server };
}

/** Waits until the traces are read, so that no row moves under a test's pointer. */
export async function serve(...traces) {
  const server = await start(...traces);
  await becomes(async () => (await server.ask("page/status")).some((status) => status.progress), false);
  const layout = await server.ask("page/layout");
  /** The matching calls on a track, in their order. */
  const calls = async (track, text = "") => {
    const found = [];
    for (let at = { track, depth: 0, time: 0 }; ;) {
      at = await server.ask("page/find", { ...at, text, on_track: true });
      if (!at) return found;
      found.push(await server.ask("page/call", at));
    }
  };
  return { ...server, layout, calls };
}

function findChromium() {
  const path = process.env.PATH.split(delimiter)
    .map((each) => join(each, "chromium"))
    .find(existsSync);
  assert.ok(path, "there is no `chromium` on the PATH; `cargo xtask test` installs it");
  return path;
}

/**
 * A page that lasts as long as the test, which fails if the page has an error, breaks its content security
 * policy, or asks for anything but its own server. `tolerated` matches complaints that the test provokes.
 */
export async function open(test, url, fields = {}, { tolerated, ...options } = {}) {
  browser ??= await chromium.launch({ executablePath: findChromium(), args: FLAGS });
  const context = await browser.newContext({ viewport: { width: 1400, height: 900 }, ...options });
  context.setDefaultTimeout(PATIENCE_MS);
  const page = await context.newPage();
  const problems = [];
  const own = url.startsWith("file:") ? url : `${new URL(url).origin}/`;
  page.on("pageerror", (error) => problems.push(error.stack));
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("request", (request) => request.url().startsWith(own) || problems.push(`asked for ${request.url()}`));
  await page.addInitScript(() =>
    addEventListener("securitypolicyviolation", (event) => console.error(`broke ${event.violatedDirective}`)),
  );
  test.after(async () => {
    await context.close();
    assert.deepEqual(
      problems.filter((problem) => !tolerated?.test(problem)),
      [],
    );
  });
  await page.goto(`${url}#${new URLSearchParams(fields)}`);
  return page;
}
