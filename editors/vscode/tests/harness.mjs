import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import { fileURLToPath } from "node:url";

export const root = fileURLToPath(new URL("..", import.meta.url));
export const hetscope = process.env.HETSCOPE ?? join(root, "../../target/debug/hetscope");
export const programs = join(root, "../../tests/programs/debug");

export const folder = mkdtempSync(join(tmpdir(), "editor "));
after(() => rmSync(folder, { recursive: true }));

export const run = (program, ...words) => execFileSync(program, words, { cwd: folder, encoding: "utf8" });

/** The number of the line that has this comment. */
export function line(marker, file = "deep.hip") {
  const lines = readFileSync(join(programs, file), "utf8").split("\n");
  return lines.findIndex((text) => text.includes(`/* ${marker} */`)) + 1;
}
