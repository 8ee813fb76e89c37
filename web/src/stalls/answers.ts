// A thread trace, as `crates/sqtt/src/report.rs` has it. Times are cycles.

import * as format from "../format";

/** The colour of each thing that a wave spends its cycles on. */
export const COLOURS = {
  issue: "io",
  memory: "thread",
  lds: "receive",
  scalar_memory: "memory",
  barrier: "collective",
  alu: "other",
  other: "send",
  idle: "runtime",
  away: "frame",
};
export type Cause = keyof typeof COLOURS;

export interface Figures {
  hits: number;
  latency: number;
  stall: number;
  idle: number;
  waited: number;
}

export interface Instruction extends Figures {
  function: number;
  address: number;
  text: string;
  file?: string;
  line?: number;
  cause: Cause | null;
  waits_for: number | null;
}

export interface Wave {
  simd: number;
  slot: number;
  start: number;
  end: number;
  function: number | null;
  instructions: number;
  spans: [end: number, cause: Cause, instruction: number | null][];
}

export interface Stream {
  file: string;
  engine: number | null;
  dispatch: number | null;
  cycles: number;
  wave_count: number;
  waves: Wave[];
  occupancy: number[];
  occupancy_cycles: number;
}

export interface Stalls {
  verdict: string;
  causes: { cause: Cause; title: string; cycles: number }[];
  functions: { name: string; target: string }[];
  instructions: Instruction[];
  lines: (Figures & { file: string; line: number; instruction: number })[];
  streams: Stream[];
  warnings: string[];
  sources: Record<string, [first: number, texts: string[]]>;
}

export const site = (it: Instruction): string => format.site(it) || `0x${it.address.toString(16)}`;
