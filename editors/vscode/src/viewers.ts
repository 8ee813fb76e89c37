// Runs hetscope's viewer, which serves one trace or one analysis until it is stopped.

import { type ChildProcess, spawn } from "node:child_process";
import { dirname } from "node:path";
import { createInterface } from "node:readline";

const MOST_SAID = 4000;

export function missing(program: string, cause: Error): Error {
  return new Error(`Cannot run ${program} (${cause.message}). Install it, or set hetscope.path.`, { cause });
}

export class Viewers {
  private readonly running = new Map<string, ChildProcess>();

  /** Gives the page's address. A file that is opened again is read again. */
  open(program: string, command: string[], file: string): Promise<string> {
    const key = JSON.stringify([command, file]);
    this.running.get(key)?.kill();
    const child = spawn(program, [...command, "--no-open", "--port=0", file], { cwd: dirname(file) });
    this.running.set(key, child);
    return new Promise((resolve, reject) => {
      let said = "";
      child.stderr.on("data", (bytes: Buffer) => (said = (said + bytes.toString()).slice(-MOST_SAID)));
      createInterface(child.stdout).once("line", resolve);
      child.on("error", (cause) => {
        reject(missing(program, cause));
      });
      child.on("close", () => {
        reject(new Error(said.trim() || "hetscope has ended without showing anything."));
      });
    });
  }

  dispose(): void {
    for (const child of this.running.values()) child.kill();
  }
}
