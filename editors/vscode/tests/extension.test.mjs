// Runs the code in the packaged extension, with a double of VS Code's interface and the real hetscope.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { after, test } from "node:test";
import { compileFunction } from "node:vm";

import { folder, hetscope, programs, root, run } from "./harness.mjs";

run("python3", "-m", "zipfile", "-e", join(root, "dist/hetscope.vsix"), "package");
const packed = (name) => readFileSync(join(folder, "package/extension", name), "utf8");
const manifest = JSON.parse(packed("package.json"));

const [commands, factories, subscriptions] = [new Map(), new Map(), []];
let [opened, path] = ["", hetscope];
const vscode = {
  workspace: { getConfiguration: () => ({ get: () => path }) },
  window: { withProgress: (_, work) => work() },
  env: { openExternal: (address) => (opened = address) },
  commands: { registerCommand: (name, action) => commands.set(name, action) },
  debug: { registerDebugAdapterDescriptorFactory: (type, factory) => factories.set(type, factory) },
  Uri: { parse: String },
  ProgressLocation: {},
  DebugAdapterExecutable: Array,
};
const [extension, load] = [{ exports: {} }, createRequire(import.meta.url)];
compileFunction(packed(manifest.main), ["module", "require"])(extension, (it) => (it === "vscode" ? vscode : load(it)));
extension.exports.activate({ subscriptions });
after(() => subscriptions[0].dispose());

async function page(command, file) {
  await commands.get(command)({ fsPath: file });
  const response = await fetch(opened);
  assert.equal(response.status, 200);
  return response.text();
}

test("it has what its manifest promises", () => {
  assert.deepEqual([...commands.keys()].sort(), manifest.contributes.commands.map((it) => it.command).sort());
  const adapter = factories.get(manifest.contributes.debuggers[0].type).createDebugAdapterDescriptor({});
  assert.deepEqual(adapter.slice(0, 2), [hetscope, ["debug", "--dap"]]);
  assert.equal(run(hetscope, "--version"), `hetscope ${manifest.version}\n`);
});

test("a trace and a kernel's analysis are served", async () => {
  run(hetscope, "record", "-q", "--sample", "off", "-o", "my.trace", "--", "true");
  assert.match(await page("hetscope.openTrace", join(folder, "my.trace")), /hetscope/);
  assert.match(await page("hetscope.analyseKernels", join(programs, "deep.cl")), /hetscope/);
});

test("a failure says why", async () => {
  await assert.rejects(page("hetscope.openTrace", join(folder, "none.trace")), /error: .*none\.trace/);
  path = "no-such-program";
  await assert.rejects(page("hetscope.openTrace", folder), /set hetscope\.path/);
  assert.throws(() => factories.get("hetscope").createDebugAdapterDescriptor({}), /set hetscope\.path/);
});
