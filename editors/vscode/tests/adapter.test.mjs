// Drives `hetscope debug --dap` with the client that VS Code's own adapters are tested with.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { DebugClient } from "@vscode/debugadapter-testsupport";

import { folder, hetscope, line, programs, run } from "./harness.mjs";

const source = { path: join(programs, "deep.hip") };
run("hipcc", "--offload-arch=gfx90a", "-std=c++17", "-O0", "-g", source.path, "-o", "deep");

class Editor extends DebugClient {
  printed = "";

  constructor(context) {
    super(hetscope, "", "hetscope");
    this.defaultTimeout = 60_000;
    this.adapter = spawn(hetscope, ["debug", "--dap"], { stdio: ["pipe", "pipe", "inherit"] });
    this.connect(this.adapter.stdout, this.adapter.stdin);
    this.on("output", (event) => (this.printed += event.body.output));
    context.after(() => this.adapter.kill());
  }

  async ask(command, given) {
    return (await this.send(command, given)).body;
  }

  /** The body of the event that a request leads to. */
  async until(event, command, given) {
    return (await Promise.all([this.waitForEvent(event), this.send(command, given)]))[0].body;
  }

  async prepare(launch) {
    await this.ask("initialize", { adapterID: "hetscope", linesStartAt1: true, supportsInvalidatedEvent: true });
    await this.until("initialized", "launch", { program: "./deep", cwd: folder, gpu: "gfx90a", ...launch });
  }

  /** Runs to the next stop, and takes note of its thread and frames. */
  async stop(command, given = {}) {
    const stop = await this.until("stopped", command, { threadId: this.threadId, ...given });
    this.threadId = stop.threadId;
    this.frames = (await this.ask("stackTrace", { threadId: stop.threadId })).stackFrames;
    return stop;
  }

  /** Opens a scope of a frame, and then each variable in turn. */
  async open(frame, ...names) {
    let rows = (await this.ask("scopes", { frameId: this.frames[frame].id })).scopes;
    for (const name of names) {
      this.reference = rows.find((it) => it.name === name).variablesReference;
      rows = (await this.ask("variables", { variablesReference: this.reference })).variables;
    }
    return Object.fromEntries(rows.map((it) => [it.name, it.value]));
  }

  async value(expression, context = "repl") {
    return (await this.ask("evaluate", { expression, context, frameId: this.frames[0].id })).result;
  }
}

test("a lane is followed through three calls, looked at and changed", async (context) => {
  const editor = new Editor(context);
  await editor.prepare({});
  const wanted = [{ line: line("odd"), condition: "i == 201" }, { line: line("host") }, { line: 1, condition: "(" }];
  const { breakpoints } = await editor.ask("setBreakpoints", { source, breakpoints: wanted });
  assert.deepEqual(
    breakpoints.map((it) => it.reason ?? it.line),
    [line("odd"), "pending", "failed"],
  );
  assert.deepEqual((await editor.stop("configurationDone")).hitBreakpointIds, [breakpoints[0].id]);
  const { threads } = await editor.ask("threads");
  assert.match(threads.find((it) => it.id === editor.threadId).name, /, lane 9: work-items 192-255$/);

  for (const command of ["stepIn", "stepIn", "next", "stepIn"]) await editor.stop(command);
  assert.deepEqual(
    editor.frames.map((it) => [it.name, it.line]),
    [
      ["inner", line("inner")],
      ["middle", line("calls inner")],
      ["outer", line("calls middle")],
      ["deep", line("odd")],
    ],
  );
  assert.deepEqual(await editor.open(1, "Locals", "point", "tags"), { "[0]": "201", "[1]": "7" });
  assert.equal((await editor.open(0, "Work-item")).threadIdx, "{x = 73, y = 0, z = 0}");
  assert.equal((await editor.open(0, "Registers")).exec, String(0xaaaaaaaaaaaaaaaan));
  const lanes = await editor.open(3, "All lanes", "i");
  assert.deepEqual([lanes["lane 0, item 192, not active"], lanes["lane 63, item 255"]], ["192", "255"]);

  await editor.open(0, "Locals");
  await editor.ask("setVariable", { variablesReference: editor.reference, name: "value", value: "999 + 1" });
  assert.equal(await editor.value("value", "hover"), "1000");
  await assert.rejects(editor.value("value = 1", "hover"), /would change/);
  await assert.rejects(editor.value("continue"), /use its buttons/);
  await Promise.all([editor.waitForEvent("invalidated"), editor.value("lane 11")]);
  editor.frames = (await editor.ask("stackTrace", { threadId: editor.threadId })).stackFrames;
  assert.equal(await editor.value("value"), "206");

  const [first] = editor.frames;
  const around = { memoryReference: first.instructionPointerReference, instructionOffset: -200, instructionCount: 400 };
  const { instructions } = await editor.ask("disassemble", around);
  assert.deepEqual([instructions.length, instructions[0].presentationHint], [400, "invalid"]);
  await editor.stop("next", { granularity: "instruction" });
  assert.equal(editor.frames[0].instructionPointerReference, instructions[201].address);
  await editor.stop("stepOut");
  assert.equal(editor.frames[0].name, "middle");
  assert.equal((await editor.until("exited", "continue", { threadId: editor.threadId })).exitCode, 0);
  assert.match(editor.printed, /results -2 2211\n/);
});

test("a data breakpoint and a fault say what has happened", async (context) => {
  const editor = new Editor(context);
  await editor.prepare({ args: ["reverse"], stopOnEntry: true });
  assert.equal((await editor.stop("configurationDone")).reason, "entry");
  await editor.open(0, "Locals", "out");
  const { dataId } = await editor.ask("dataBreakpointInfo", { variablesReference: editor.reference, name: "[0]" });
  await editor.ask("setDataBreakpoints", { breakpoints: [{ dataId, accessType: "write" }] });
  assert.match((await editor.stop("continue")).text, /: 0 -> 1143$/);
  assert.equal(editor.frames[0].line, line("reads"));

  const other = new Editor(context);
  await other.prepare({ args: ["wild"] });
  assert.match((await other.stop("configurationDone")).text, /^Memory fault/);
  assert.deepEqual([other.frames[0].line, await other.value("i")], [line("stray"), "70"]);
  assert.equal((await other.until("exited", "continue", { threadId: other.threadId })).exitCode, 134);
});

test("a running kernel is paused, given a breakpoint, and killed with the adapter", async (context) => {
  const editor = new Editor(context);
  await editor.prepare({ program: "sh", args: ["-c", "echo $WORD $$; exec ./deep spins"], env: { WORD: "pid" } });
  await editor.ask("setFunctionBreakpoints", { breakpoints: [{ name: "spins", hitCondition: "4" }] });
  await editor.stop("configurationDone");
  assert.equal(await editor.value("$item.x"), "192");
  await editor.ask("continue", { threadId: editor.threadId });
  assert.equal((await editor.stop("pause")).reason, "pause");
  const rest = { memoryReference: editor.frames[0].instructionPointerReference, instructionOffset: -100 };
  const { instructions } = await editor.ask("disassemble", { ...rest, instructionCount: 200 });
  const loads = instructions.filter((it) => it.instruction.startsWith("flat_load"));
  await editor.ask("continue", { threadId: editor.threadId });
  await editor.stop("setInstructionBreakpoints", {
    breakpoints: loads.map((it) => ({ instructionReference: it.address })),
  });
  await assert.rejects(editor.ask("variables", { variablesReference: 999 }), /earlier stop/);
  editor.adapter.stdin.end();
  assert.deepEqual(await once(editor.adapter, "exit"), [0, null]);
  assert.throws(() => process.kill(Number(/pid (\d+)/.exec(editor.printed)[1]), 0), /ESRCH/);
});

test("a kernel is launched from its source, and mistakes are answered", async (context) => {
  const editor = new Editor(context);
  await assert.rejects(
    editor.ask("threads").then(() => editor.ask("next")),
    /no program has been launched/,
  );
  await assert.rejects(editor.ask("launch", { program: 5 }), /wrong arguments/);
  await assert.rejects(editor.ask("launch", { program: "missing", gpu: "gfx90a" }), /there is no program missing/);
  const numbers = "{name = 'out', type = 'int', count = 128}, {name = 'n', type = 'int', value = 7}";
  writeFileSync(join(folder, "k.toml"), `kernel = 'deep'\ngrid = 128\ngroup = 128\narg = [${numbers}]`);
  const path = join(programs, "deep.cl");
  await editor.prepare({ program: path, launchFile: "k.toml", gpu: "gfx1100" });
  await editor.ask("setBreakpoints", { source: { path }, breakpoints: [{ line: line("reads", "deep.cl") }] });
  await editor.stop("configurationDone");
  assert.equal(await editor.value("zebra[126]@2"), "{133, 134}");
  await editor.until("terminated", "terminate");
});
